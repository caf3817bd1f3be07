"""A least-squares task as the subset search takes it, net of all that is always in the model."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ... import _core
from ...algebra.basis import Basis
from ...data.block import Floats, Indices
from ...data.checks import count
from ...progress import progress
from ..criteria import Criteria
from ..engine import Task

#: What partialling out the kept columns may leave, as a share, of a column that they explain.
_LEFT_OVER = 1e-11


class Model(NamedTuple):
    #: Positions among the problem's variables.
    variables: list[int]
    rss: float
    #: How many coefficients they add.
    rank: int


class Ranking(NamedTuple):
    """The best models of one size, or the single winner of a search."""

    models: list[Model]
    proved: bool
    #: No model has a smaller RSS, or for a winner, a smaller objective.
    lower_bound: float
    #: Whether the order of the columns decided between equal fits.
    tied: bool


class Sizes(NamedTuple):
    #: By size, from zero.
    rankings: list[Ranking]
    #: The error variance of the model with every variable, or NaN if the search did not find it.
    variance: float


class _Search(NamedTuple):
    x: Floats
    y: Floats
    noise: Floats
    y_noise: float
    df: int
    ends: list[int]
    max_size: int = 0
    time_limit: float | None = None
    watch: Callable[[float], None] | None = None
    threads: int = 0


def variables_of(task: Task) -> dict[str, list[int]]:
    """The columns of each variable on offer. Those of one factor or term belong together."""
    free, sources = np.flatnonzero(task.objective.factors > 0).tolist(), list(task.x.sources)
    return {source: list(run) for source, run in itertools.groupby(free, sources.__getitem__)}


@dataclass(frozen=True)
class Problem:
    rows: int
    #: The columns that are always in, and how many coefficients they and the constant take.
    kept: list[int]
    base: int
    #: The name and the columns of each variable.
    labels: list[str]
    members: list[list[int]]
    _search: _Search

    @staticmethod
    def of(task: Task, variables: dict[str, list[int]]) -> Problem:
        within, kept = task.within, np.flatnonzero(task.objective.factors == 0)
        members = [_without_base_level(task, columns) for columns in variables.values()]
        free = [j for columns in members for j in columns]
        x = task.x if free == list(range(task.x.width)) else task.chosen(free)
        controls = Basis.of(within, task.chosen(kept)) if len(kept) else None

        def reduced(values: Any) -> tuple[Floats, Floats]:
            whitened, _, noise = within.whiten(values)
            if controls is None:
                return whitened, noise
            noise = noise + _LEFT_OVER * np.sqrt(np.einsum("ij,ij->j", whitened, whitened))
            return whitened - controls.span.expand(controls.span.coords(whitened)), noise

        (columns, noise), (y, y_noise) = reduced(x.dense_for_core()), reduced(task.y[:, None])
        base = task.absorbed + (0 if controls is None else len(controls.kept))
        if task.nobs - base < 1:
            raise ValueError(
                f"There are too few rows: {task.nobs:,} for {count(base, 'coefficient')} "
                "that are always in the model."
            )
        ends = list(itertools.accumulate(map(len, members)))
        search = _Search(
            np.asfortranarray(columns),
            np.ascontiguousarray(y[:, 0]),
            noise,
            float(y_noise[0]),
            task.nobs - base,
            ends,
            threads=within.threads,
        )
        return Problem(task.nobs, kept.tolist(), base, list(variables), members, search)

    @property
    def df(self) -> int:
        return self.rows - self.base

    @property
    def width(self) -> int:
        return len(self._search.noise)

    @property
    def total(self) -> float:
        """The RSS of the model with no variable."""
        return self.rows * float(np.einsum("i,i->", self._search.y, self._search.y))

    def columns(self, variables: Sequence[int]) -> Indices:
        """Those of the model with the given variables, in the order of the data."""
        return np.array(
            sorted([*self.kept, *(j for v in variables for j in self.members[v])]), dtype=np.intp
        )

    def best(self, max_size: int, top: int, time_limit: float | None) -> Sizes:
        with progress("Best subsets") as watch:
            search = self._search._replace(max_size=max_size, time_limit=time_limit, watch=watch)
            return self._sizes(*_core.best_subsets(search, top))

    def stepwise(self, max_size: int, forward: bool) -> Sizes:
        return self._sizes(*_core.stepwise(self._search._replace(max_size=max_size), forward))

    def _sizes(self, rankings: list[Any], whole: tuple[list[int], float, int] | None) -> Sizes:
        free = 0 if whole is None else self.df - whole[2]
        variance = self.rows * whole[1] / free if whole and free else math.nan
        return Sizes([self._ranking(ranking, self.rows) for ranking in rankings], variance)

    def winner(
        self,
        weights: tuple[Floats, Floats],
        max_size: int,
        time_limit: float | None,
        pricing: tuple[Sequence[float], float, float] | None = None,
    ) -> Ranking:
        """The model with the least `slope[rank] * RSS + offset[rank]`, where those are `weights`.

        `pricing`, each variable's cost and two constants a and b, multiplies that by
        `(a + sqrt(b + cost))^2`. Neither table may fall.
        """
        slope, offset = (self.rows * weights[0]).tolist(), weights[1].tolist()
        with progress("Best subset") as watch:
            search = self._search._replace(max_size=max_size, time_limit=time_limit, watch=watch)
            return self._ranking(_core.best_model(search, slope, offset, pricing), 1)

    def _ranking(
        self, found: tuple[list[tuple[list[int], float, int]], bool, float, bool], unit: float
    ) -> Ranking:
        """The core's sums of squares are means."""
        models, proved, bound, tied = found
        return Ranking(
            [Model(groups, self.rows * rss, rank) for groups, rss, rank in models],
            proved,
            unit * bound,
            tied,
        )


def ranking_weights(criteria: Criteria, name: str, most: int) -> tuple[Floats, Floats]:
    """By rank up to `most`, the slope and offset on RSS that order models as a criterion does."""
    total, k = criteria.total or 1.0, criteria.base + np.arange(most + 1)
    at_total = criteria.loss(name, total, k)
    with np.errstate(over="ignore", invalid="ignore"):
        if name not in ("cp", "adjr2"):
            return np.exp((at_total - at_total[0]) / criteria.n), np.zeros(len(k))
        slope = np.maximum.accumulate((criteria.loss(name, 2 * total, k) - at_total) / total)
        return slope, k.astype(np.float64) * (2 if name == "cp" else 0)


def _without_base_level(task: Task, columns: list[int]) -> list[int]:
    """A full set of dummies spans the constant, so its first adds nothing to the others."""
    if len(columns) == 1 or not task.within.intercept:
        return columns
    return (
        columns[1:] if (task.chosen(columns).times(np.ones(len(columns))) == 1).all() else columns
    )
