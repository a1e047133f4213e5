"""`minrisk serve`: answer cases over HTTP."""

from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from minrisk.cli.inputs import StatedRule
from minrisk.cli.options import AS_SAVED, Repeated, RuleOptions, Several, size_in_bytes
from minrisk.cli.output import tell
from minrisk.core.base.errors import InputError, warn
from minrisk.core.base.labels import split_names
from minrisk.core.rules.rule import Rule


def serve(
    rule: Path,
    /,
    *,
    port: int = 8000,
    host: str = "127.0.0.1",
    log: Path | None = None,
    capacity: Repeated = (),
    workers: int = 1,
    token: Annotated[str | None, Parameter(env_var="MINRISK_TOKEN")] = None,
    no_token: bool = False,
    max_body: str = "1MB",
    data: Several = (),
    target: str | None = None,
    options: RuleOptions = AS_SAVED,
) -> None:
    """Answer cases over HTTP: POST /decide, POST /outcomes, the Open Inference Protocol and /metrics.

    Parameters
    ----------
    rule
        A rule, a model or a network. Whenever the file changes, it is taken up.
    port
        0 takes any that is free.
    host
        The address to listen on. Any but this machine's own needs a token, or --no-token.
    log
        A SQLite file in which to keep every decision. The other commands read it as a table.
    capacity
        ACTION=N/PERIOD, such as review=90/day: a hard cap, counted in the log. May be repeated.
    workers
        How many processes answer.
    token
        The secret that callers send as Authorization: Bearer TOKEN.
    no_token
        Let anyone who can reach the address ask, and read the rule's report.
    max_body
        The largest request.
    data
        Rows on which the report at / finds the rule's cost.
    target
        Their column of true classes. For a network, the variable to decide about.
    """
    if not all(map(find_spec, ("starlette", "uvicorn", "prometheus_client"))):
        raise InputError("Serving needs a web server. Install it with: pip install 'minrisk[serve]'")
    from minrisk.serving.caps import Cap, by_index
    from minrisk.serving.guard import is_loopback
    from minrisk.serving.running import run
    from minrisk.serving.service import Settings

    local_only = not (token or no_token)
    if local_only and not is_loopback(host):
        raise InputError(
            f"On {host!r} other machines could ask for decisions. Set a secret in MINRISK_TOKEN "
            "(or --token), or if something else guards the service, say --no-token."
        )
    if workers < 1:
        raise InputError("--workers takes a number from 1 up.")
    caps = list(map(Cap, split_names(capacity)))
    if caps and log is None:
        raise InputError(
            "A capacity is counted in the log, so that it holds after a restart. Add --log FILE."
        )
    stated = StatedRule(rule, options, target)
    found, rows, column = stated.with_rows(data)
    if by_index(caps, found) and not found.is_bayes:
        warn("Where the capacity changes the rule's actions, its limits or its guarantee may not hold.")
    load = partial(_rule_in, rule, options, target, had_loss=stated.saved[1] is not None)
    most = int(size_in_bytes(max_body, "--max-body"))
    settings = Settings(rule, load(), load, log, caps, token, local_only, most, rows, column)
    kept = f"Decisions are kept in {log}." if log else "No case is kept."
    run(settings, host, port, workers, lambda address: tell(f"Serving {rule} on {address}", kept))


def _rule_in(path: Path, options: RuleOptions, target: str | None, *, had_loss: bool) -> Rule:
    stated = StatedRule(path, options, target)
    if had_loss and stated.saved[1] is None and options.loss is None:
        raise InputError(f"{path} now holds a model with no loss. Make a rule of it with `minrisk rule`.")
    return stated.with_rows()[0]
