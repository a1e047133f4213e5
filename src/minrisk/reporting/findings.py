"""What can be known of a case: the fields of the page's form, and the check of stated findings."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import compress
from typing import Any

import numpy as np

from minrisk.core.base.errors import InputError, hint, listing
from minrisk.core.base.labels import Label, Matcher, Name, match_names
from minrisk.core.densities.bernoulli import yes_or_no
from minrisk.core.rows.table import as_rows
from minrisk.networks.discrete_node import as_number
from minrisk.networks.network import Network
from minrisk.plot.lettering import feature_text
from minrisk.reporting.blocks import Finding
from minrisk.reporting.privacy import OTHERS, common_labels
from minrisk.reporting.subject import Subject

_MOST_LABELS = 200  # Offered from the rows, for a column that only the loss uses.
_SIMULATED = 2000


def check_findings(subject: Subject, known: Mapping[Name, Label]) -> None:
    """In a table, a value that the model does not know counts as missing. In one case it is a slip."""
    model = subject.model
    modelled = {name: known[name] for name in model.modelled if name in known}
    for name, value in modelled.items():
        labels = model.categories.get(name)
        if labels is not None and Matcher(labels).find(value) is None:
            raise InputError(
                f"The finding {name} = {value!r} is none that the model knows.{hint(value, labels)} "
                f"Give one of {listing(labels, most=30)}, or leave it out if it is not known."
            )
        if model.schema[name].kind == "number" and as_number(value) is None:
            raise InputError(
                f"The finding {name} = {value!r} should be a number, with a point for decimals. "
                "Correct it, or leave it out if it is not known."
            )
    if subject.network is not None:  # Its states need not be among the model's categories.
        subject.network.findings(modelled)


def network_fields(network: Network, known: Mapping[Name, Label], names: Iterable[Name]) -> list[Finding]:
    states = dict(zip(network.structure.names, network.structure.states, strict=True))
    titles = {name: node.title or feature_text(name) for name, node in network.nodes.items()}
    counts = Counter(titles.values())
    titles |= {name: f"{title} ({name})" for name, title in titles.items() if counts[title] > 1}
    return [_field(name, states.get(name), known.get(name))._replace(title=titles[name]) for name in names]


def model_fields(subject: Subject, evidence: Mapping[Any, Any]) -> list[Finding]:
    """One for each feature that bears on the answer, and each other column of the loss."""
    model, columns = subject.model, subject.rule.columns
    extra = [name for name in columns if name not in match_names(columns, model.modelled)]
    given = {name: evidence[own] for name, own in match_names([*model.modelled, *extra], evidence).items()}
    if subject.network is not None:
        known = subject.network.findings({name: given[name] for name in model.modelled if name in given})
        fields = network_fields(subject.network, known, model.modelled)
    else:
        row = model.read(evidence, columns)
        # A yes or no may be spelled as a word, which the model's own reading turns into its 1 or 0.
        flags = [n for n in model.modelled if model.schema[n].labels == (0, 1) and n not in model.categories]
        read = (name for name in model.modelled if name in given and name not in flags)
        given |= {name: row.labels(name).decoded()[0] for name in read}
        given |= {name: yes_or_no(row, name)[0] for name in flags if name in given}
        fields = []
        for name in model.modelled:
            labels = model.categories.get(name) or model.schema[name].labels or None
            fields.append(_field(name, labels, given.get(name))._replace(limits=model.value_range))
    fields += [_field(n, _compared_labels(subject, n, given.get(n)), given.get(n)) for n in extra]
    few = {use.name for use in (model.summary.columns if model.summary else ()) if use.few_values}
    numbers = (each.name for each in fields if each.options is None and each.value in ("", "0", "1"))
    flags = _zero_or_one(subject, [name for name in numbers if name in few or name in extra])
    return [field._replace(flag=field.name in flags) for field in fields]


def _zero_or_one(subject: Subject, names: list[Name]) -> list[Name]:
    """Those that take both 0 and 1, and nothing else: in the rows, or else in simulated ones."""
    rows = subject.rows
    if names and rows is None and subject.model.can_simulate:
        rows = as_rows(subject.model.sample(_SIMULATED, seed=subject.seed))
    if rows is None:
        return []
    columns = {name: rows.numbers(name) for name in names if name in rows.names}
    return [name for name, x in columns.items() if set(x[~np.isnan(x)].tolist()) == {0, 1}]


def _compared_labels(subject: Subject, name: Name, given: Label | None) -> tuple[Label, ...] | None:
    """For a column that the rule compares with text: that text, and what else the column often holds."""
    if not (labels := subject.rule.needs(subject.rule.columns).get(str(name))):
        return None
    seen: list[Label] = []
    if subject.rows is not None:
        column = subject.rows.labels(name)
        seen = list(compress(column.values, common_labels(column)))[:_MOST_LABELS]
        if len(seen) < len(column.values):
            seen.append(OTHERS)
    return tuple(dict.fromkeys([*labels, *map(str, seen), *([] if given is None else [given])]))


def _field(name: Name, labels: Iterable[Label] | None, value: Any) -> Finding:
    if labels is None:
        number = as_number(value)
        text = "" if number is None else repr(number).removesuffix(".0")
        return Finding(name, feature_text(name), None, text)
    options = tuple(labels)
    chosen = None if value is None else Matcher(options).find(value)
    return Finding(name, feature_text(name), options, "" if chosen is None else str(chosen))
