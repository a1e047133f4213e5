"""Damaged tables are read or refused, and never crash. `MINRISK_FUZZ` multiplies the length of the run."""

import contextlib
import os
import random

import pytest

import minrisk as mr
from tests.formats.tables.resavings import RESAVINGS, resaved

ROUNDS = 100 * int(os.environ.get("MINRISK_FUZZ", 1))
TABLES = {
    "read_table": [
        "tag,x,n,kind,day",
        "007,1.5,3,cod,2024-01-31",
        "8,,4,sea bass,",
        "9,1234.5,5,cod,2024-02-01",
    ],
    "read_loss": ["action,a,b", "go,0,2.5", "stay,1,0", "wait,0.3,0.3"],
    "read_prices": ["test,cost,cost_if_group_paid,group", "scan,5.5,1,lab", "swab,3,2,lab", "ask,1,1,"],
}
SPLINTERS = [
    *(bytes([byte]) for byte in b'""\',,;;\t|\n\n\r #.-+e0(){}[]%$=*^:?\\`\x00\x1f\xff\xc3'),
    *(
        word.encode()
        for word in ["NA", "inf", "nan", "Total", "1,234", "\ufeff", "٣", "²", "9" * 30, "max(1,2)"]
    ),
]


def mutated(content, rng):
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 3, 8])):
        at, length = rng.randrange(len(content) + 1), rng.choice([0, 0, 1, 1, 3, 20, 1000])
        source = rng.randrange(len(content) + 1)
        copied = content[source : source + rng.randrange(30)]
        content[at : at + length] = rng.choice([b"", rng.choice(SPLINTERS), rng.choice(SPLINTERS), copied])
    return bytes(content)


@pytest.mark.filterwarnings("ignore::minrisk.MinriskWarning")
@pytest.mark.parametrize("reader", TABLES)
def test_mutated_tables_are_read_or_refused(saved, reader):
    rows = [line.split(",") for line in TABLES[reader]]
    originals = [resaved(rows, kind) for kind in RESAVINGS]
    rng, read = random.Random(0), 0
    for _ in range(ROUNDS):
        content = mutated(rng.choice(originals), rng)
        with contextlib.suppress(mr.InputError, mr.TooLargeError):
            getattr(mr, reader)(saved(content))
            read += 1
    assert 0 < read < ROUNDS
