"""Seeded mutation of network files.

For a long run: python -m tests.formats.networks.fuzzing SECONDS [FILE…]
"""

import itertools
import random
import re
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from pathlib import Path

import minrisk as mr
from tests.formats.networks import samples
from tests.formats.networks.reading import written

ROOT = Path(__file__).parents[3]
FISH = mr.load(ROOT / "examples/networks/fish.toml")
SUFFIXES = (".bif", ".xmlbif", ".net", ".xdsl", ".uai")
NUMBERS = b"0 1 -1 2 64 0.5 1e308 -1e308 1e-320 999999999999 nan inf true null".split()
PIECES = [
    *NUMBERS,
    *b'( ) { } [ ] ; , | = " \\ / % # < > & . - /* */ // <!--'.split(),
    *b'"" () [] {} default table property class define node #9 &#0; \xff \xc3\xa9'.split(),
    *(b"", b" ", b"\n", b"\r", b"\0", b"9" * 5000, b"(" * 200, b"[" * 2000),
]


def originals():
    """The files that mutation starts from, by name."""
    files = {name: text.encode() for name, text in (samples.TWINS | samples.OTHERS).items()}
    files["case.evid"] = b"2\n0 2\n2 1\n"
    files |= {f"ours{suffix}": written(FISH, suffix).encode() for suffix in SUFFIXES}
    for path in (*ROOT.glob("examples/networks/*.toml"), *ROOT.glob("tests/formats/saved/network_*.json")):
        files[path.name] = path.read_bytes()
    return dict(sorted(files.items()))


def mutated(data, seed):
    """The file with up to three words or runs of words replaced, removed, repeated or swapped."""
    rng = random.Random(seed)
    words = re.findall(rb"[\w.]+|\s+|.", data, re.DOTALL)
    for _ in range(rng.choice([1, 1, 2, 3])):
        # A word for a word keeps the syntax sound, and so reaches the checks behind it.
        if rng.random() < 0.4 and (places := [at for at, word in enumerate(words) if word[:1].isalnum()]):
            words[rng.choice(places)] = rng.choice([words[rng.choice(places)], rng.choice(NUMBERS)])
            continue
        start = rng.randrange(len(words) + 1)
        run = slice(start, start + rng.choice([0, 1, 1, 1, 2, 5, 20, 100]))
        other = rng.randrange(len(words) + 1)
        words[run] = rng.choice(
            [[], [rng.choice(PIECES)], words[run] * 2, words[other : other + run.stop - run.start]]
        )
    return b"".join(words[: rng.randrange(len(words) + 1)] if rng.random() < 0.05 else words)


def outcome(name, data, folder):
    """Either "read" or "refused". Any other end is a fault, and raises."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", mr.MinriskWarning)
        try:
            (folder / name).write_bytes(data)
            thing = (
                mr.read_evidence(folder / name, FISH) if name.endswith(".evid") else mr.load(folder / name)
            )
            if isinstance(thing, mr.InfluenceDiagram):
                thing.solve()
        except (mr.InputError, mr.TooLargeError):
            return "refused"
    return "read"


def main(seconds, *paths):
    files = originals() | {Path(path).name: Path(path).read_bytes() for path in paths}
    outcomes, slowest = Counter(), 0.0
    with tempfile.TemporaryDirectory() as folder:
        for seed, name in enumerate(itertools.cycle(files)):
            if (start := time.process_time()) > float(seconds):
                break
            try:
                outcomes[outcome(name, mutated(files[name], seed), Path(folder))] += 1
            except Exception as error:
                outcomes["fault"] += 1
                frame = traceback.extract_tb(error.__traceback__)[-1]
                print(f"{name}, seed {seed}: {error!r:.150} at {Path(frame.filename).name}:{frame.lineno}")
            slowest = max(slowest, time.process_time() - start)
    print(f"{dict(outcomes)}; the slowest took {slowest:.2f} s")
    return bool(outcomes["fault"])


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
