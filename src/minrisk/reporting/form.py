"""The form in which a reader enters a case's findings, with what its script needs to answer."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from minrisk.core.base.errors import InputError, TooLargeError
from minrisk.core.base.labels import Label, Name
from minrisk.core.decision.formula import Formula
from minrisk.core.plans.inputs import Inputs
from minrisk.core.plans.values import constant, joined
from minrisk.core.rows.schema import Field
from minrisk.networks.network import Network
from minrisk.reporting.blocks import CaseForm, Finding, Note
from minrisk.reporting.editor import stated_numbers
from minrisk.reporting.findings import model_fields, network_fields
from minrisk.reporting.inference import inference_for
from minrisk.reporting.scoring import plan_for, program
from minrisk.reporting.subject import Subject
from minrisk.theory.prices import Prices, on_sale

MOST_FINDINGS = 300


def model_form(subject: Subject, evidence: Mapping[Any, Any], prices: Prices | None) -> CaseForm | Note:
    """Or the reason why there is none."""
    model, loss = subject.model, subject.loss
    try:
        _check_count(len(model.modelled))
        fields = model_fields(subject, evidence)
        if subject.network is None:
            engine = {"plan": plan_for(model, fields, loss.actions)}
        else:
            engine = {"network": inference_for(subject.network, fields, subject.variable)}
        inputs, cells = Inputs(model.schema), (loss.cells[a][c] for a, c in subject.varying)
        costs = joined(cell.plan(inputs) if isinstance(cell, Formula) else constant(np.nan) for cell in cells)
        data: dict[str, Any] = engine | {"stated": stated_numbers(subject), "costs": program([costs], fields)}
        if subject.rule.limits:
            nothing = constant(np.zeros(len(loss.actions) * len(loss.classes)))
            data["prices"] = program(subject.rule.priced_costs(nothing, inputs), fields)
    except (InputError, TooLargeError) as error:
        return _refusal(error, "decide")
    schema = [_reading(model.schema.field(each.name)) if each.options is None else None for each in fields]
    data |= {"measuring": _measuring(subject, fields, prices), "mixture": _mixture(subject), "schema": schema}
    return CaseForm(fields, data | {"byAction": model.action_column and subject.chance_by_action})


def network_form(network: Network, known: Mapping[Name, Label]) -> CaseForm | Note:
    try:
        _check_count(len(network.nodes))
        fields = network_fields(network, known, network.nodes)
        return CaseForm(fields, {"network": inference_for(network, fields), "stated": None})
    except (InputError, TooLargeError) as error:
        return _refusal(error, "query")


def _reading(field: Field) -> dict[str, Any]:
    """How the page takes a number that is typed in."""
    return {"codes": field.codes, "usual": field.usual, "largest": min(field.largest, 1e308)}


def _mixture(subject: Subject) -> list[list[float] | None]:
    """The priors that each rule of a guarantee acts on, likeliest first. Any other rule follows the edits."""
    if subject.rule.is_bayes:
        return [None]
    shift = np.subtract(*np.maximum([subject.model.log_priors, subject.rule.model.log_priors], -700))
    ranked = sorted(subject.rule.mixture(), key=lambda each: -each[0])
    return [np.maximum(np.exp(logs + shift - max(logs + shift)), 1e-300).tolist() for _, logs in ranked]


def _check_count(count: int) -> None:
    if count > MOST_FINDINGS:
        raise TooLargeError(
            f"There are {count:,} possible findings, and a page offers no more than {MOST_FINDINGS}."
        )


def _refusal(error: Exception, command: str) -> Note:
    return Note(
        f"Findings cannot be entered here. {error} "
        f"Make the page again for another case, or use “minrisk {command}”."
    )


def _measuring(subject: Subject, fields: Sequence[Finding], prices: Prices | None) -> dict[str, Any] | None:
    """What could be measured next, by the fields' positions, and at what price."""
    model, places = subject.model, {field.name: at for at, field in enumerate(fields)}
    if not (model.is_generative and subject.rule.is_bayes):
        return None
    offers = [(name,) for name in model.modelled] if prices is None else on_sale(prices)
    tariff = prices or Prices({})
    offsets = model.calibration.offsets if model.calibration else [0] * len(model.classes)
    return {
        "offers": [[places[name] for name in names if name in model.modelled] for names in offers],
        "priced": prices is not None,
        "prices": [
            [places[name], str(price).replace("inf", "Infinity")]
            for name, price in tariff.each.items()
            if name in places
        ],
        "groups": [
            [[places[name], price] for name, price in members.items() if name in places]
            for members in tariff.groups.values()
        ],
        "slope": model.calibration.slope if model.calibration else 1,
        "offsets": [offset / max(len(model.modelled), 1) for offset in offsets],
    }
