"""Every feature through every interface, beside its fastest peer or its floor, in one table.

To add a row, yield a `Race` from one of the functions in `SOURCES`, or list a new function there.
`python -m benchmarks.doors report monitor` times only the rows that hold one of those words.
"""

import math
import warnings

from benchmarks.doors import commands, interfaces, library, networks
from benchmarks.doors.race import HEADER
from benchmarks.harness import show
from minrisk.core.kernels import gate

SOURCES = [
    library.fitting,
    library.deciding,
    library.measuring,
    library.explaining,
    library.handing_on,
    library.theory,
    networks.learning,
    networks.asking,
    interfaces.scikit_learn,
    interfaces.dask,
    interfaces.sql,
    commands.on_files,
]


def run(*words: str) -> None:
    gate.spent.update(dict.fromkeys(gate.spent, math.inf))  # As in a process that has loaded its kernels.
    with warnings.catch_warnings(action="ignore"):
        races = (race for source in SOURCES for race in source())
        rows = [race.run() for race in races if not words or race.mentions(words)]
    rows.sort(key=lambda row: row[HEADER.index("times as fast")])
    show("Every door, the widest gap first. A floor does only a part of the work.", HEADER, rows)
