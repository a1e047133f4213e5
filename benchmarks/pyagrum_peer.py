"""pyAgrum, in a process of its own, so that an engine that is hopeless on a network can be stopped."""

import gzip
import itertools
import math
import multiprocessing
import resource
import tempfile
import time
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyagrum as gum

ENGINES = ["LazyPropagation", "VariableElimination", "ShaferShenoyInference"]
MEMORY_LIMIT = 8 * 2**30
SMOOTHING = 0.001  # With much more, a pass over few cases lowers their likelihood, and pyAgrum undoes it.


class Timing(NamedTuple):
    seconds: float
    answers: list
    setting: str


class Peer:
    """Runs the functions below. A job is a list of ({variable: state index}, [variables to answer])."""

    def __init__(self, threads):
        self.threads = sorted({1, threads})
        self._pool = None

    def close(self):
        if self._pool:
            self._pool.terminate()
        self._pool = None

    def call(self, function, path, *arguments, timeout):
        """The function's result, or None if pyAgrum fails or takes too long. Reading is not timed."""
        self._pool = self._pool or multiprocessing.get_context("spawn").Pool(1, _limit_memory)
        try:
            if self._pool.apply_async(_can_read, (path,)).get(60):
                return self._pool.apply_async(function, (path, *arguments)).get(timeout)
        except multiprocessing.TimeoutError:
            self.close()
        return None

    def fastest(self, path, job):
        """The best time of any engine, thread count, and choice between one engine and one for each case."""
        best, winner = Timing(math.inf, [], ""), None
        for setting in itertools.product(ENGINES, self.threads, (True, False)):
            timing = self.call(
                infer, path, job, *setting, best.seconds, timeout=min(2 * best.seconds + 1, 60)
            )
            if timing and timing.seconds < best.seconds:
                best, winner = timing, setting
        again = self.call(infer, path, job, *winner, math.inf, timeout=60)
        return min(best, again or best, key=lambda timing: timing.seconds)


def _limit_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_LIMIT, MEMORY_LIMIT))


@cache
def _read(path):
    with tempfile.TemporaryDirectory() as folder:
        plain = Path(folder, "network.bif")
        plain.write_bytes(gzip.decompress(path.read_bytes()))
        return gum.loadBN(str(plain))


def _can_read(path):
    try:
        return _read(path).size() > 0
    except gum.GumException:
        return False


def infer(path, job, engine, threads, reuse, allowed):
    """Time the job, giving up once it has taken longer than `allowed`."""
    network, inference, aimed = _read(path), None, None
    seconds, answers = 0.0, []
    for evidence, variables in job:
        start = time.perf_counter()
        try:
            if inference is None or not reuse:
                inference, aimed = getattr(gum, engine)(network), None
                inference.setNumberOfThreads(threads)
                if reuse:  # Paid once for a whole table, of which only the first rows are timed.
                    start = time.perf_counter()
            inference.setEvidence(evidence)
            if variables != aimed and len(variables) < network.size():
                inference.setTargets(set(aimed := variables))
            inference.makeInference()
            posteriors = [inference.posterior(variable) for variable in variables]
        except (MemoryError, gum.GumException):
            return None
        seconds += time.perf_counter() - start
        if seconds > allowed:
            return None
        answers.append(np.concatenate([posterior.toarray() for posterior in posteriors]))
    return Timing(seconds, answers, f"{engine.removesuffix('Inference')}, {threads}")


def em_pass(path, cases, threads, parents):
    """Time one pass of EM from the file's own tables, on a CSV file with ? for a blank."""
    network = _read(path)
    learner = gum.BNLearner(str(cases), network, ["?"])
    learner.useEMWithDiffCriterion(1e-12, 0.0)
    learner.EMsetMaxIter(1)
    learner.useSmoothingPrior(SMOOTHING)
    learner.setNumberOfThreads(threads)
    start = time.perf_counter()
    learned = learner.learnParameters(network)
    # It goes through the cases once more than it is asked to, so only half its time is counted.
    seconds = (time.perf_counter() - start) / 2
    tables = [learned.cpt(name).reorganize([name, *above[::-1]]).toarray() for name, above in parents.items()]
    return Timing(seconds, tables, f"BNLearner, {threads}")
