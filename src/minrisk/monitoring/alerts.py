"""The kinds of alert, and how large a change each needs."""

from typing import Literal, NamedTuple, TypeAlias

FALSE_ALARMS = 0.004  # A period, for each kind of alert.
MATERIAL = 0.1  # A relative change of a cost or a share.
LEAST_SHARE = 0.005
FEWEST_ROWS = 30

AlertKind: TypeAlias = Literal[
    "limits",
    "features",
    "ignored columns",
    "priors",
    "actions",
    "expected cost",
    "outcomes",
    "real cost",
    "constant action",
    "no answer",
]
NEED_OUTCOMES: frozenset[AlertKind] = frozenset(["outcomes", "real cost", "constant action"])


class Alert(NamedTuple):
    kind: AlertKind
    text: str
