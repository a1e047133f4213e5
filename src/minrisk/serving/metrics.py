"""What Prometheus scrapes. Workers add theirs up through files in the folder that the environment names."""

import math
import os
from collections.abc import Sequence
from functools import cache
from itertools import product

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

from minrisk.serving.answering import Record

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)


class Metrics:
    def __init__(self) -> None:
        own = self._registry = CollectorRegistry()
        decisions = Counter("minrisk_decisions", "Cases decided.", ["action"], registry=own)
        # No counter, since gains are negative losses.
        risk = Gauge("minrisk_risk", "Their total risk.", ["action"], registry=own, multiprocess_mode="sum")
        seconds = Histogram(
            "minrisk_request_seconds", "Time to answer.", ["call", "status"], registry=own, buckets=_SECONDS
        )
        self.of_action = cache(lambda action: (decisions.labels(action), risk.labels(action)))
        self.latency = cache(seconds.labels)
        for call, status in product(("decide", "infer", "outcomes"), (200, 503)):
            self.latency(call, status)  # On a full disk, the workers' files could not grow.
        self.cautioned = Counter("minrisk_cautioned", "Cases decided with a caution.", registry=own)
        self.refused_rules = Counter("minrisk_refused_rules", "Rule files not taken up.", registry=own)

    def count(self, answers: Sequence[Record]) -> None:
        for action in {answer["action"] for answer in answers}:
            risks = [answer["risk"] for answer in answers if answer["action"] == action]
            decisions, risk = self.of_action("" if action is None else str(action))
            decisions.inc(len(risks))
            risk.inc(sum(filter(math.isfinite, risks)))
        self.cautioned.inc(sum(1 for answer in answers if answer["cautions"]))

    def text(self) -> bytes:
        if SHARED_FOLDER not in os.environ:
            return generate_latest(self._registry)
        MultiProcessCollector(everyone := CollectorRegistry())  # type: ignore[no-untyped-call]
        return generate_latest(everyone)
