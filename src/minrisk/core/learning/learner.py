"""What a learner is."""

from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, runtime_checkable

from numpy.typing import NDArray

from minrisk.core.base.arrays import Floats
from minrisk.core.base.errors import withheld
from minrisk.core.learning.chunks import Chunk, batches
from minrisk.core.learning.folds import inner_splits
from minrisk.core.learning.options import Options
from minrisk.core.learning.roles import column_uses
from minrisk.core.learning.sources import Local, Source
from minrisk.core.learning.statistics import Statistics
from minrisk.core.models.contract import PosteriorModel
from minrisk.core.models.summary import ColumnUse
from minrisk.core.rows.columns import coded
from minrisk.core.rows.table import Rows


@runtime_checkable
class Learner(Protocol):
    """Anything that turns labelled rows into a model. Pass one as `method=` to `fit` or `evaluate`."""

    def learn(self, rows: Rows, target: NDArray[Any], weights: Floats | None) -> PosteriorModel:
        """A new model of these rows. `rows.names` are the features, and `rows[name]` is an array."""


@dataclass(frozen=True, kw_only=True, eq=False)
class ChunkLearner(Options):
    """A `Learner` that needs its rows only a chunk at a time, and so learns from streams and clusters too.

    The fields that a subclass adds are its options.
    """

    calibrates: ClassVar[bool] = False
    """Whether its probabilities are calibrated without being asked."""
    rivals: ClassVar[tuple[str, ...]] = ()
    """The methods that `evaluate` compares with it."""

    def learn(self, rows: Any, target: Any, weights: Any = None) -> PosteriorModel:
        return self.fit(Local(batches(rows, target, weights, self)))

    def fit(self, source: Source[Chunk], *, novelty: bool = True) -> PosteriorModel:
        """The model of chunks wherever they are. One that is only scored needs no `novelty` cut."""
        raise NotImplementedError

    def cross_fit(self, chunk: Chunk) -> tuple[PosteriorModel, Floats]:
        """The model of rows that all count, and each one's log posterior from a fit that had not seen it."""
        model = self.fit(Local([[chunk]]))
        found = model.log_posterior(chunk.rows)
        with withheld():
            for fitted, held in inner_splits(coded(chunk.labels).codes, chunk.keys, self.seed):
                own = self.fit(Local([[chunk.take(fitted)]]), novelty=False)
                found[held] = own.log_posterior(chunk.rows.take(held))
        return model, found

    def uses(self, statistics: Statistics) -> tuple[ColumnUse, ...]:
        """What each column is taken for."""
        return column_uses(statistics)
