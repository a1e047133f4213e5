"""`decide` and `estimate_priors` on Dask arrays and frames."""

import itertools
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd

from minrisk.core.base.arrays import Seed
from minrisk.core.base.errors import InputError, listing
from minrisk.core.base.labels import Label
from minrisk.core.base.probabilities import generator
from minrisk.core.decision.capacity import slots_by_action
from minrisk.core.decision.decisions import Capacity, Decisions
from minrisk.core.decision.loss import Loss
from minrisk.core.models.contract import PosteriorModel
from minrisk.core.rules.in_parts import PartJob
from minrisk.core.rules.rule import Rule, as_rule
from minrisk.core.rules.shortlist import STRIDE, Allotment, Shortlist
from minrisk.distributed.messages import Relay, heard
from minrisk.distributed.partitions import Partition, as_table, lengths, partitions
from minrisk.distributed.remote import Remote, sealed, summed
from minrisk.monitoring.prior_shift import estimated_priors


def decide(
    model: PosteriorModel | Rule,
    rows: Any,
    loss: Loss | None = None,
    *,
    capacity: Capacity | None = None,
    prefix: str = "",
    seed: Seed = None,
) -> "dd.DataFrame":
    """The action of least expected loss for each row, as a lazy Dask frame.

    Parameters
    ----------
    model
        A rule; or a model of any kind.
    rows
        A Dask frame, or a Dask array (rows, features).
    loss
        Zero-one if left out. Its cells are numbers or formulas.
    capacity
        For some actions, the most rows of all the partitions together that may take them, or their share.
    prefix
        Put before the name of each added column.
    seed
        For a rule that randomises.

    Returns
    -------
    dask.dataframe.DataFrame
        A frame's own index and columns, then `action`, `risk` and `p_<class>`. They are missing in a row
        that no class can produce.

    Examples
    --------
    >>> import dask.array as da
    >>> from minrisk import distributed
    >>> model = mr.Model({"low": mr.Gaussian(0, sd=1), "high": mr.Gaussian(2, sd=1)})
    >>> distributed.decide(model, da.arange(4, chunks=2)).action.compute().tolist()
    ['low', 'low', 'high', 'high']
    """
    table, rule = as_table(rows), as_rule(model, loss)
    job = _Job(rule, int(generator(seed).integers(2**63)), prefix, Relay())
    if isinstance(table, dd.DataFrame):
        table = table.optimize()  # It may merge partitions, and so must come before the divisions are read.
    # Deciding no rows shows the result's columns, and finds most mistakes before any work is sent.
    empty = table._meta if isinstance(table, dd.DataFrame) else np.empty((0, table.shape[1]))  # noqa: SLF001
    meta = heard(job.frame, Partition(0, 0, empty, {}), None)
    job.relay.say(meta.warnings)

    shared, items, allotment = sealed(job), partitions(table), None
    if capacity is not None:
        caps = slots_by_action(capacity, rule.bayes("A capacity").loss.actions, partial(_row_count, table))
        shortlist = summed([shared.shortlist(item, caps) for item in items])
        allotment = shortlist.allotted(rule.loss.actions)
    frames = [shared.run(item, allotment) for item in items]
    with dask.config.set({"dataframe.convert-string": False}):  # Columns come out as they went in.
        return dd.from_delayed(frames, meta.value, _divisions(table), "decide", verify_meta=False)


def estimate_priors(model: PosteriorModel, rows: Any) -> Mapping[Label, float]:
    """`minrisk.estimate_priors` on a Dask array or frame, by one EM over all the partitions."""
    return estimated_priors(Remote(partitions(as_table(rows)), _rows), model)


@contextmanager
def _rows(partition: Partition) -> Iterator[Any]:
    with partition.located():
        yield partition.rows


def _row_count(table: Any) -> int:
    return int(sum(dask.compute(*(dask.delayed(len)(partition.rows) for partition in partitions(table)))))


def _divisions(table: Any) -> tuple[Any, ...] | None:
    if isinstance(table, dd.DataFrame):
        return tuple(table.divisions)
    if (known := lengths(table)) is None or not all(known):
        return None
    return (*itertools.accumulate(known[:-1], initial=0), sum(known) - 1)


@dataclass(frozen=True, eq=False)
class _Job(PartJob):
    """What is done to each partition."""

    prefix: str
    relay: Relay

    def shortlist(self, partition: Partition, caps: Mapping[int, int]) -> Shortlist:
        with partition.located():
            return self.contenders(partition.rows, partition.number, caps)

    def run(self, partition: Partition, allotment: Allotment | None) -> "pd.DataFrame":
        with partition.located():
            found = heard(self.frame, partition, allotment)
        self.relay.send(found.warnings)
        return found.value

    def frame(self, partition: Partition, allotment: Allotment | None) -> "pd.DataFrame":
        decisions, own = self.decisions(partition.rows, partition.number, allotment), partition.rows
        if not isinstance(own, pd.DataFrame):
            own = pd.DataFrame(index=pd.RangeIndex(len(decisions)) + partition.start % STRIDE)
        added = {self.prefix + name: column for name, column in _columns(decisions).items()}
        if clashes := [name for name in added if name in own.columns]:
            raise InputError(f"The rows have the column {listing(clashes)} already. Give another `prefix`.")
        return pd.concat([own, pd.DataFrame(added, index=own.index)], axis=1)


def _columns(decisions: Decisions) -> dict[str, Any]:
    """The columns of `Decisions.to_frame`, with the same categories of action in every partition."""
    actions = decisions.coded_actions()
    mixed = any(isinstance(label, str) for label in actions.values)  # Parquet takes one type a column.
    labels = list(map(str, actions.values)) if mixed else list(actions.values)
    return {"action": pd.Categorical.from_codes(actions.codes, labels), **decisions.figures()}
