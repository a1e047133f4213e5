"""The cut past which a row is unlike any class."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Novelty:
    """A cut on the score of `mr.unusual`, learned from the training rows.

    Attributes
    ----------
    cut
        Rows that score above this are flagged.
    share
        The share of ordinary rows that the cut was set to flag, at most.
    """

    cut: float
    share: float = 0.01
