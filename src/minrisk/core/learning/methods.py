"""From `method=` and the other keywords of `fit` to a learner."""

import pkgutil
from collections.abc import Iterable
from dataclasses import Field, fields, is_dataclass
from typing import Any

from minrisk.core.base import registry
from minrisk.core.base.errors import InputError, hint, listing
from minrisk.core.base.labels import plain
from minrisk.core.learning.in_memory import InMemory, as_learner
from minrisk.core.learning.learner import ChunkLearner
from minrisk.core.learning.options import Options

COMMON = tuple(field.name for field in fields(Options))


def method_for(method: Any, given: Iterable[str]) -> Any:
    """The method stated. With none it is "best", or "gaussian" if any option of that is among those given."""
    if method is not None:
        return method
    return "best" if options_of(_learner_class("gaussian")).keys().isdisjoint(given) else "gaussian"


def learner_for(method: Any = None, **stated: Any) -> ChunkLearner:
    """Another method's option is refused, unless it has its default. The weights belong with the data."""
    method = method_for(method, stated)
    keywords = {name: plain(value) for name, value in stated.items() if name != "weights"}
    common = {name: keywords.pop(name) for name in COMMON if name in keywords}
    kind = _learner_class(method) if isinstance(method, str) else None
    own = {name: keywords.pop(name) for name in options_of(kind) if name in keywords}
    for name, value in keywords.items():
        _check_is_idle(name, value, method)
    if kind is not None and issubclass(kind, ChunkLearner):
        return kind(**common, **own)
    return InMemory(learner=as_learner(method if kind is None else kind(**own)), **common)


def with_method(learner: ChunkLearner, method: str, **changes: Any) -> ChunkLearner:
    """Another method, with those of the learner's options that it takes too."""
    shared = [*COMMON, *(options_of(type(learner)).keys() & options_of(_learner_class(method)).keys())]
    return learner_for(method, **({name: getattr(learner, name) for name in shared} | changes))


def options_of(kind: type | None) -> dict[str, Field[Any]]:
    """The options that a learner's class declares: its fields, but for the common ones."""
    declared = fields(kind) if is_dataclass(kind) else ()
    return {field.name: field for field in declared if field.name not in COMMON}


def declared_options() -> dict[str, Field[Any]]:
    """Those of all the methods."""
    kinds = map(_learner_class, registry.LEARNERS)
    return {name: field for kind in kinds for name, field in options_of(kind).items()}


def _learner_class(method: str) -> type:
    if method not in registry.LEARNERS:
        raise InputError(
            f"method is {method!r}. Choose from {listing(registry.LEARNERS)}, or give a classifier."
            f"{hint(method, registry.LEARNERS)}"
        )
    kind: type = pkgutil.resolve_name(registry.LEARNERS[method])
    return kind


def _check_is_idle(name: str, value: Any, method: Any) -> None:
    declared = declared_options()
    if name in ("action", "propensity"):
        raise InputError(f"`{name}` does not apply here. Use fit or fit_file, on one machine.")
    if name not in declared:
        known = ["method", *COMMON, "weights", *declared]
        advice = " It is one of fit_file, which reads a file." if name == "missing" else hint(name, known)
        raise InputError(f"{name!r} is not an option of fit: {listing(known, most=30)}.{advice}")
    if value != declared[name].default:
        owners = [each for each in registry.LEARNERS if name in options_of(_learner_class(each))]
        choices = " or ".join(f"method={each!r}" for each in owners)
        raise InputError(
            f"{name} does not apply to the method {method!r}. Leave it out, or fit with {choices} "
            f"(--method {'|'.join(owners)})."
        )
