"""One worker's state: the rule in force, the log, and the requests that wait to be decided together."""

import asyncio
import multiprocessing
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from minrisk.core.base.display import printable
from minrisk.core.base.errors import InputError, MinriskError, withheld
from minrisk.core.rules.rule import Rule
from minrisk.serving.answering import Answerer, Batch, Record
from minrisk.serving.caps import Cap, by_index
from minrisk.serving.log import Log, LogError
from minrisk.serving.metrics import Metrics

_Waiting: TypeAlias = list[tuple[list[Any], asyncio.Future[list[Record]]]]

_FEW = 64  # Cases. More are decided on a thread, so as to hold up no other request.
_GLANCE = 0.25  # Seconds between looks at the rule's file.


@dataclass(frozen=True)
class Settings:
    """What every worker is given. `rule` is the file's at the start, and `load` reads the file again."""

    path: Path
    rule: Rule
    load: Callable[[], Rule]
    log: Path | None = None
    caps: Sequence[Cap] = ()
    token: str | None = None
    local_only: bool = True  # Whether a request must be addressed to this machine by that name.
    max_body: int = 1_000_000
    report_rows: Any = None
    report_target: str | None = None


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.metrics = settings, Metrics()
        self.log = Log(settings.log, settings.caps) if settings.log else None
        self._waiting: _Waiting = []
        self._take_up(settings.rule)

    async def decide(self, cases: list[Any], *, reasons: bool = False) -> list[Record]:
        """An answer for each case, or an error and none."""
        if not cases:
            return []
        if reasons or len(cases) > _FEW:
            return self._kept(await asyncio.to_thread(self.answerer.decided, cases, reasons=reasons))
        # Deciding and syncing the log take hardly longer for many cases than for one. So the requests that
        # came in during one turn of the loop are answered together, and none waits for others to come.
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._flush)
        answered: asyncio.Future[list[Record]] = loop.create_future()
        self._waiting.append((cases, answered))
        return await answered

    def _flush(self) -> None:
        waiting, self._waiting = self._waiting, []
        self._answer([each for each in waiting if not each[1].cancelled()])

    def _answer(self, waiting: _Waiting) -> None:
        try:
            answers = iter(self._kept(self.answerer.decided([case for own, _ in waiting for case in own])))
        except Exception as error:
            if len(waiting) > 1 and not isinstance(error, LogError):  # Only those at fault are refused.
                self._answer(waiting[: len(waiting) // 2])
                self._answer(waiting[len(waiting) // 2 :])
            else:
                for _, answered in waiting:
                    answered.set_exception(error)
        else:
            for own, answered in waiting:
                answered.set_result([next(answers) for _ in own])

    def _kept(self, batch: Batch) -> list[Record]:
        answers, new = self.log.keep(batch) if self.log else (batch.answers(),) * 2
        self.metrics.count(new)
        return answers

    def _take_up(self, rule: Rule) -> None:
        by_index(self.settings.caps, rule)
        answerer = Answerer(rule)
        with withheld(), suppress(InputError):  # Any compiled code is loaded now, and not under a request.
            rule.model.posterior({name: [None] for name in rule.model.features})
        for action in rule.loss.actions:  # A count that starts at 0 shows its first rise.
            self.metrics.of_action(str(action))
        self.answerer = answerer

    async def watch(self) -> None:
        """Take up the rule's file whenever it changes. A worker also stops if its parent was killed."""
        parent, before = multiprocessing.parent_process(), None
        while parent is None or parent.is_alive():
            if (stamp := _stamp(self.settings.path)) != before:
                before = stamp
                await asyncio.to_thread(self._reload)
            await asyncio.sleep(_GLANCE)
        signal.raise_signal(signal.SIGTERM)

    def _reload(self) -> None:
        before = self.answerer.fingerprint
        try:
            with withheld():
                self._take_up(self.settings.load())
        except Exception as error:  # Whatever the file holds, the service goes on.
            self.metrics.refused_rules.inc()
            _say(f"Rule {before} stays in force. {error if isinstance(error, MinriskError) else repr(error)}")
        if self.answerer.fingerprint != before:
            _say(f"Took up rule {self.answerer.fingerprint} from {self.settings.path}.")


def _stamp(path: Path) -> tuple[int, ...]:
    try:
        found = path.stat()
    except OSError:
        return ()
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns


def _say(line: str) -> None:
    with suppress(OSError):
        print(printable(line), file=sys.stderr, flush=True)
