"""What Prometheus scrapes. Workers add theirs up through files in the folder that the environment names."""

import math
import os
from collections.abc import Iterable
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Histogram, Summary, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

from minrisk.serving.answering import Record

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)


class Metrics:
    def __init__(self) -> None:
        own = self._registry = CollectorRegistry()
        decisions = Counter("minrisk_decisions", "Cases decided.", ["action"], registry=own)
        risk = Summary("minrisk_risk", "Their expected loss, where it is finite.", ["action"], registry=own)
        seconds = Histogram(
            "minrisk_request_seconds", "Time to answer.", ["call", "status"], registry=own, buckets=_SECONDS
        )
        self.of_action = cache(lambda action: (decisions.labels(action), risk.labels(action)))
        self.latency = cache(seconds.labels)
        self.cautioned = Counter("minrisk_cautioned", "Cases decided with a caution.", registry=own)
        self.refused_rules = Counter("minrisk_refused_rules", "Rule files not taken up.", registry=own)

    def count(self, answers: Iterable[Record]) -> None:
        for answer in answers:
            decisions, risk = self.of_action("" if answer["action"] is None else str(answer["action"]))
            decisions.inc()
            if math.isfinite(answer["risk"]):
                risk.observe(answer["risk"])
            if answer["cautions"]:
                self.cautioned.inc()

    def text(self) -> bytes:
        if SHARED_FOLDER not in os.environ:
            return generate_latest(self._registry)
        MultiProcessCollector(everyone := CollectorRegistry())  # type: ignore[no-untyped-call]
        return generate_latest(everyone)
