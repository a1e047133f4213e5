"""A model's scoring plan, and what foretells its measurements, as page/plan.js reads them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from minrisk.core.base.errors import InputError, TooLargeError
from minrisk.core.base.labels import Label, Matcher
from minrisk.core.models.contract import PosteriorModel
from minrisk.core.plans.inputs import Inputs, column_name
from minrisk.core.plans.values import Value, added, in_order, joined
from minrisk.networks.discrete_node import as_number
from minrisk.reporting.blocks import Finding
from minrisk.reporting.packing import packed

MOST_NUMBERS = 1_000_000
_ROOM = 20_000  # For integrating blanks out. Unlike a database, a browser has no limit on columns.


def plan_for(model: PosteriorModel, fields: Sequence[Finding], actions: Sequence[Label]) -> dict[str, Any]:
    inputs = Inputs(model.schema, _ROOM)
    try:
        if model.action_column is not None:
            scores, tried = model.plan_by_action(inputs, actions)
            return {
                "scores": program([joined(scores), inputs.all_well(), tried], fields),
                "gaps": inputs.gaps,
            }
        logs = model.plan(inputs)
    except TooLargeError:
        raise
    except InputError:
        raise InputError("This model is computed by code that cannot run in a page.") from None
    data = {"scores": program([logs, inputs.all_well()], fields), "gaps": inputs.gaps, "ahead": None}
    return data | {"ahead": _ahead(model, fields)} if model.parts else data


def _ahead(model: PosteriorModel, fields: Sequence[Finding]) -> dict[str, Any]:
    """For each class, the likelihood of its parts with categories, and its Gaussian parts."""
    places = {field.name: at for at, field in enumerate(fields)}
    discrete = model.generative("A forecast").values.keys()
    inputs, tables, normals = Inputs(model.schema, _ROOM), [], []
    for density in model.parts.values():
        own = [(names, part) for names, part in density.parts.items() if not discrete.isdisjoint(names)]
        tables.append(added([part.plan(inputs, names, model.categories) for names, part in own]))
        normals.append(
            [
                {
                    "fields": [places[name] for name in names],
                    "weights": [weight for weight, _ in blend],
                    "normals": [normal(each.mean, each.covariance) for _, each in blend],
                }
                for names, part in density.parts.items()
                if (blend := part.gaussians())
            ]
        )
    leaves = (leaf for density in model.parts.values() for _, leaf in density.leaves())
    if sum(leaf.dimension**2 for leaf in leaves) > MOST_NUMBERS / 4:
        normals = [[] for _ in normals]
    return {"tables": program([joined(tables)], fields), "normals": normals}


def normal(mean: Any, covariance: Any) -> dict[str, Any]:
    """What `conditioned` in page/normals.js takes."""
    return {"mean": packed(mean), "covariance": packed(covariance)}


def program(results: Sequence[Value], fields: Sequence[Finding]) -> dict[str, Any]:
    """The steps in order, each as [kind, width, positions of its arguments, data]."""
    steps = in_order(results)
    if (size := sum(map(_size, steps))) > MOST_NUMBERS:
        raise TooLargeError(
            f"This model has {size:,} numbers, and a page holds no more than {MOST_NUMBERS:,}."
        )
    places = {step: at for at, step in enumerate(steps)}
    columns = Matcher(column_name(field.name) for field in fields)

    def render(step: Value) -> list[Any]:
        if step.step not in ("number", "category"):
            return [step.step, step.width, [places[each] for each in step.arguments], _data(step.data)]
        at = columns.index(step.data.name, "findings")
        return ["input", 1, [], {"field": at, "table": _reading(step, fields[at])}]

    return {"steps": list(map(render, steps)), "results": [places[each] for each in results]}


def _size(step: Value) -> int:
    parts = step.data if isinstance(step.data, tuple) else [step.data]
    return 4 + sum(part.size for part in parts if isinstance(part, np.ndarray))


def _data(data: Any) -> Any:
    if isinstance(data, np.ndarray):
        return packed(data, "f8" if data.dtype.kind == "f" else "i4")
    return {name: _data(part) for name, part in data._asdict().items()} if hasattr(data, "_asdict") else data


def _reading(step: Value, field: Finding) -> Any:
    """What the step gives for each of a field's options; None if it takes a number as typed."""
    if step.step == "number":
        if field.options is None:
            return None
        if None not in (numbers := [as_number(label) for label in field.options]):
            return packed(np.array(numbers))
    elif field.options is not None:
        found = map(Matcher(step.data.labels).find, field.options)
        return packed([step.data.other if at is None else at for at in found])
    raise InputError(f"{field.title} is used both as a number and as text, which a page cannot do.")
