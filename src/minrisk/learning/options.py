"""The options of `fit`, checked once, and the limits on what it takes."""

import math
import numbers
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal

import numpy as np

from minrisk.decision.loss import Loss
from minrisk.errors import InputError, hint, listing
from minrisk.labels import Label, Name, one_or_many, plain
from minrisk.probabilities import Priors

STRUCTURES = ("spherical", "shared", "diagonal", "full")
DISCRIMINATIVE = ("additive", "boosted", "best")

MOST_COLUMNS = 20_000
MOST_CLASSES = 2_000
MOST_CATEGORIES = 100_000
MOST_COMPONENTS = 1_000
MOST_PARAMETERS = 10**8
"""In all the covariances together, or in the table of one column."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Options:
    """What `fit` was asked, apart from the data. The fields are its keywords."""

    method: Any = "gaussian"
    features: tuple[Name, ...] | None = None
    ignore: tuple[Name, ...] = ()
    categorical: tuple[Name, ...] = ()
    covariance: str = "auto"
    shrinkage: float | Literal["auto"] | None = None
    unbiased: bool = False
    smoothing: float = 1
    components: int | Literal["auto"] = 1
    monotone: Mapping[Name, Mapping[Label, int]] | None = None
    time_budget: float | None = None
    loss: Loss | None = None
    bins: Any = None
    max_parents: int | None = None
    calibrate: bool = False
    priors: Priors | None = None
    groups: Any = None
    time: Any = None
    seed: int = 0

    @classmethod
    def checked(cls, **stated: Any) -> "Options":
        """Options from keywords as a user gives them. The weights belong with the data."""
        keywords = [*(field.name for field in fields(cls)), "weights"]
        for name in stated.keys() - keywords:
            raise InputError(
                f"{name!r} is not an option of fit: {listing(keywords, most=20)}.{hint(name, keywords)}"
            )
        stated.pop("weights", None)
        for option in ("features", "ignore", "categorical"):
            if (names := stated.pop(option, None)) is not None:
                stated[option] = _names(names, option)
        if "seed" in stated and (stated["seed"] is None or isinstance(stated["seed"], np.random.Generator)):
            stated["seed"] = np.random.default_rng(stated["seed"]).integers(2**63)
        options = cls(**{option: plain(value) for option, value in stated.items()})
        options._check()
        return options

    def _check(self) -> None:
        if not isinstance(self.covariance, str) or self.covariance not in ("auto", *STRUCTURES):
            raise InputError(
                f"covariance is {self.covariance!r}. Choose from {listing(('auto', *STRUCTURES))}."
                f"{hint(self.covariance, STRUCTURES)}"
            )
        if not (self.shrinkage is None or _is_auto(self.shrinkage) or _within(self.shrinkage, 0, 1)):
            raise InputError(f"shrinkage is {self.shrinkage!r}. Give a number from 0 to 1, or 'auto'.")
        if not _within(self.smoothing, 0, math.inf):
            raise InputError(
                f"smoothing is {self.smoothing!r}. Give the count to add to each cell, from 0 up."
            )
        whole = isinstance(self.components, int) and _within(self.components, 1, MOST_COMPONENTS)
        if not (whole or _is_auto(self.components)):
            raise InputError(
                f"components is {self.components!r}. Give a whole number from 1 to {MOST_COMPONENTS:,}, "
                "or 'auto'."
            )
        for option in ("unbiased", "calibrate"):
            if not isinstance(getattr(self, option), bool):
                raise InputError(f"{option} is {getattr(self, option)!r}. Give True or False.")
        if self.monotone is not None and not _are_directions(self.monotone):
            raise InputError(
                f"monotone is {self.monotone!r}. For each column give a class and +1 if its probability may "
                "only rise with the column, or -1 if it may only fall: {'income': {'bad': -1}}."
            )
        if self.time_budget is not None and not (_within(self.time_budget, 0, math.inf) and self.time_budget):
            raise InputError(f"time_budget is {self.time_budget!r}. Give a number of seconds above 0.")
        if not isinstance(self.loss, Loss | None):
            raise InputError(f"loss is a {type(self.loss).__name__}. Make one with Loss(...) or read_loss.")
        if not isinstance(self.seed, int) or self.seed < 0:
            raise InputError(f"seed is {self.seed!r}. Give a whole number from 0 up.")

    @property
    def left_to_choose(self) -> tuple[str, ...]:
        """The options whose values are found on held-out rows."""
        by_itself = self.shrinkage is None and self.covariance == "auto"
        asked = {
            "covariance": self.covariance == "auto",
            "shrinkage": by_itself or (self.shrinkage == "auto" and self.covariance != "spherical"),
            "components": self.components == "auto",
        }
        return tuple(option for option, chosen in asked.items() if chosen)

    @property
    def correlated(self) -> bool:
        """Whether the fit needs the products of different columns."""
        return self.method == "gaussian" and (
            self.covariance not in ("spherical", "diagonal") or self.components != 1
        )

    @property
    def learns_from_sample(self) -> bool:
        """Whether the probabilities, and not just the novelty cut, depend on the sample of rows."""
        return bool(self.left_to_choose) or self.calibrate or self.components != 1

    @property
    def reads_in_place(self) -> bool:
        """Whether complete rows are summed and then let go. A mixture keeps them all, for EM."""
        return self.components == 1


def _is_auto(value: object) -> bool:
    return isinstance(value, str) and value == "auto"


def _within(value: Any, low: float, high: float) -> bool:
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    return is_number and low <= value <= high and math.isfinite(value)


def _are_directions(stated: Any) -> bool:
    return isinstance(stated, Mapping) and all(
        isinstance(signs, Mapping)
        and signs
        and all(_within(s, -1, 1) and abs(s) == 1 for s in signs.values())
        for signs in stated.values()
    )


def _names(stated: Any, option: str) -> tuple[Name, ...]:
    names = tuple(map(plain, one_or_many(stated)))
    if odd := [name for name in names if type(name) not in (str, int)]:
        raise InputError(f"{option} holds {listing(odd)}. List the columns' names, or an array's positions.")
    return names
