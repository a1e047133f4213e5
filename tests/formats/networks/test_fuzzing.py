"""Damaged files are read or refused, and never end in any other way."""

import pytest

from tests.formats.networks.fuzzing import mutated, originals, outcome

ORIGINALS = originals()


@pytest.mark.parametrize("name", ORIGINALS)
def test_mutated_files_are_read_or_refused(name, tmp_path):
    outcomes = {outcome(name, mutated(ORIGINALS[name], seed), tmp_path) for seed in range(120)}
    assert outcomes == {"read", "refused"}
