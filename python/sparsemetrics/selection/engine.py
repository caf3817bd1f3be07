"""A penalised problem as the core takes it, and its fits as the core returns them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from ..algebra.absorbed import absorbed_rank
from ..algebra.within import Within
from ..data.arrays import as_floats
from ..data.block import Block, Floats, Indices
from ..data.checks import integer, listing, number
from ..data.factor import Factor

MOST_LAMBDAS = 100_000


class Objective(NamedTuple):
    #: Zero leaves a column unpenalised, and infinity excludes it.
    factors: Floats
    l1_ratio: float = 1.0
    logit: bool = False
    standardize: bool = True
    intercept: bool = True


class Grid(NamedTuple):
    """Given penalties in decreasing order, or else `count` down to `ratio`, then `extra` more."""

    given: Floats | None = None
    count: int = 100  # type: ignore[assignment]
    ratio: float | None = None
    extra: int = 0

    @staticmethod
    def default(count: int, ratio: float | None) -> Grid:
        share = None if ratio is None else number("lambda_min_ratio", ratio, 0, 1, strict=True)
        return Grid(None, integer("n_lambdas", count, 1, MOST_LAMBDAS), share)

    @staticmethod
    def at(lambdas: Floats) -> Grid:
        return Grid(-np.sort(-lambdas))


def as_lambdas(value: Any) -> Floats:
    lambdas = np.array(as_floats(value, "lambdas"), ndmin=1)
    if lambdas.ndim != 1 or not 1 <= len(lambdas) <= MOST_LAMBDAS:
        raise ValueError(
            f"lambdas must be a list of 1 to {MOST_LAMBDAS:,} numbers, "
            f"but its shape is {lambdas.shape}."
        )
    number("Each of lambdas", float(lambdas.min()))
    number("Each of lambdas", float(lambdas.max()))
    return lambdas


class Columns(NamedTuple):
    constant: list[int]
    #: Sets of duplicates.
    twins: list[list[int]]
    #: For the support only: each standard deviation, and each ridge weight at a penalty of one.
    sd: Floats
    ridge: Floats


class Fits(NamedTuple):
    lambdas: Floats
    #: The columns that are ever nonzero.
    support: Indices
    #: Penalties by `support`.
    values: Floats
    intercept: Floats
    kkt: Floats
    #: Twice the mean loss, which for least squares is the mean squared residual.
    deviance: Floats
    null_deviance: float
    #: For a ridge that was decomposed, the trace of the hat matrix. Otherwise empty.
    trace: Floats
    columns: Columns
    #: If at hand: the support's mean centred products with itself and with y, and all the means.
    normal: tuple[Floats, Floats, Floats] | None
    #: Whether the last penalty still holds back a column in small units that plainly belongs.
    holds_back: bool

    @staticmethod
    def of(fields: tuple[Any, ...]) -> Fits:
        return Fits._make((*fields[:8], Columns(*fields[8]), *fields[9:]))

    def nonzero(self, index: int) -> tuple[Indices, Floats]:
        used = self.values[index] != 0
        return self.support[used], self.values[index][used]


@dataclass(frozen=True)
class Task:
    x: Block
    y: Floats
    within: Within
    objective: Objective
    clusters: tuple[Factor, ...] = ()
    seed: int = 0
    #: Folds that the user gave.
    folds: Factor | None = None
    #: As in `Sample`.
    counts: Floats | None = None

    @property
    def nobs(self) -> int:
        return self.within.rows if self.counts is None else round(self.counts.sum())

    def chosen(self, columns: Indices | Sequence[int]) -> Block:
        """A copy of the given columns."""
        return self.x.take(columns, self.within.threads)

    def require_rows(self, what: str, remedy: str) -> None:
        if self.counts is not None:
            raise ValueError(f"{what} needs the rows, which Moments do not keep. {remedy}")

    @property
    def data(self) -> Any:
        return self.x.for_core(), self.y, self.within.weights, self.within.absorber

    @property
    def absorbed(self) -> int:
        """How many coefficients the intercept or the fixed effects take."""
        return self.within.lead + absorbed_rank(self.within)

    @property
    def penalized(self) -> int:
        """How many columns there are to choose among, constant ones included."""
        factors = self.objective.factors
        return int(np.count_nonzero((factors > 0) & (factors < np.inf)))

    def total_deviance(self, fits: Fits) -> float:
        """The mean deviance that the intercept or the fixed effects leave, with no column."""
        if self.objective.factors.all():
            return fits.null_deviance
        if not self.objective.logit:
            return float(np.sum(self.within.whiten(self.y[:, None]).values ** 2))
        mean = float(self.y @ self.within.share) if self.within.intercept else 0.5
        return float(-2 * (mean * np.log(mean) + (1 - mean) * np.log1p(-mean)))

    def changed(self, **objective: Any) -> Task:
        return replace(self, objective=self.objective._replace(**objective))

    def take(self, rows: Indices) -> Task:
        clusters = tuple(cluster.take(rows) for cluster in self.clusters)
        folds = None if self.folds is None else self.folds.take(rows)
        return Task(
            self.x.take_rows(rows),
            self.y[rows],
            self.within.take(rows),
            self.objective,
            clusters,
            self.seed,
            folds,
            None if self.counts is None else self.counts[rows],
        )

    def path(self, grid: Grid, *, max_size: int | None = None, refit: bool = False) -> Fits:
        with self.separation():
            return Fits.of(
                _core.path(self.data, self.objective, grid, max_size, refit, self.within.threads)
            )

    @contextmanager
    def separation(self) -> Iterator[None]:
        """Name the columns that leave an unpenalised logit without a maximum."""
        try:
            yield
        except _core.Separated as error:
            raise ValueError(
                f"The classes are separated by {listing(self.x.names[j] for j in error.args[0])}, "
                "so the logit has no unpenalised fit. Penalise or drop these columns."
            ) from None


@dataclass(frozen=True)
class Choice:
    """The fit that a rule has chosen, and its evidence."""

    fits: Fits
    position: int
    #: How the penalty was chosen, to follow "by" in a sentence.
    rule: str
    l1_ratio: float
    #: A `CVCurve` or a `CriterionCurve`, if the rule has one.
    curve: Any = None
    notes: list[str] = field(default_factory=list)
