"""Which columns a model reads, and as what."""

from collections.abc import Sequence
from typing import Any

from minrisk.densities.bernoulli import Bernoulli
from minrisk.errors import InputError
from minrisk.formats.tables.planning import Needs
from minrisk.labels import Label, match_names
from minrisk.models.model import Model

_YES_OR_NO = (0, 1)


def needs_of(model: Any, present: Sequence[str]) -> Needs:
    """A model's features, or those variables of a network for which there are columns."""
    if isinstance(model, Model):
        return _features(model)
    nodes = getattr(getattr(model, "network", model), "nodes", None)
    if nodes is None:
        raise InputError(f"The model is a {type(model).__name__}. Pass a Model, a Network or its model.")
    return {name: nodes[name].states for name in match_names(list(nodes), present)}


def _features(model: Model) -> Needs:
    if not all(isinstance(name, str) for name in model.features):
        raise InputError(
            "The model's features have no names, so they cannot be found in a table. "
            "Fit it on a frame, or give it `features`."
        )
    # A feature that no density covers may hold anything.
    needs: dict[Any, Sequence[Label] | None] = dict.fromkeys(model.features, ())
    for names, density in model._parts[model.classes[0]].parts.items():
        needs |= dict.fromkeys(names, _YES_OR_NO if isinstance(density, Bernoulli) else None)
    return {**needs, **model._categories}
