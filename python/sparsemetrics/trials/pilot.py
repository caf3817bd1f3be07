"""What covariates explain in rows of a pilot that played no part in choosing or fitting them."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..algebra.basis import Basis
from ..data.block import Floats, Indices, Mask
from ..data.checks import count, number
from ..data.factor import Factor
from ..selection.engine import Task
from ..selection.folds import coarsest
from ..selection.refit import residuals_from
from ..selection.rules import CV
from ..selection.validation import split
from .clustering import Clustering, Squares
from .design import Design

_FOLDS, _REPEATS = 10, 3
#: With fewer rows than this beyond the fixed effects, nothing can be learnt out of sample.
_FEWEST_ROWS = 8

NO_CLUSTERS = (
    "The pilot cannot show what covariates explain between clusters, so they are credited with "
    "none of that. A pilot with cluster=, several rows in each and no fixed effect of them can."
)


class Explained(NamedTuple):
    """Out-of-sample R-squared, which may be negative."""

    r2: float
    between: float
    within: float


def as_folds(folds: Any) -> CV | None:
    return folds if folds is None or isinstance(folds, CV) else CV(folds)


def as_seconds(time_limit: float | None) -> float:
    return math.inf if time_limit in (None, math.inf) else number("time_limit", time_limit)


def usual_folds(rows: int, clusters: tuple[Factor, ...]) -> int:
    cluster = coarsest(clusters)
    return max(min(_FOLDS, rows if cluster is None else cluster.count), 2)


class Pilot:
    def __init__(self, task: Task, rule: CV | None, outcome: str) -> None:
        within = task.within
        if not within.intercept:
            raise ValueError(
                "A trial's regression has an intercept. Remove `- 1` from the formula."
            )
        if within.rows - task.absorbed + 1 < _FEWEST_ROWS:
            raise ValueError(
                f"The pilot has too few rows: {within.rows:,} for {count(task.absorbed, 'mean')}. "
                f"It needs at least {task.absorbed + _FEWEST_ROWS - 1:,}."
            )
        self.task, self.clustering = task, Clustering.of(task)
        #: The outcome's sum of squares, net of the mean or the fixed effects.
        self.total = within.rows * float(np.sum(within.whiten(task.y[:, None]).values ** 2))
        if not self.total:
            raise ValueError(
                f"The outcome {outcome!r} is constant, or explained by the fixed effects, so the "
                "pilot says nothing about a trial of it."
            )
        rule = rule or CV(usual_folds(within.rows, task.clusters), repeats=_REPEATS)
        assignments, self.folds = split(task, rule)
        self.held_out: list[Mask] = [a == k for a in assignments for k in range(self.folds)]
        self._null = self.errors([np.empty(0, dtype=np.intp)] * len(self.held_out))

    @property
    def sd(self) -> float:
        return math.sqrt(self.total / (self.task.within.rows - self.task.absorbed))

    def training(self) -> Iterator[Indices]:
        return (np.flatnonzero(~held_out) for held_out in self.held_out)

    def errors(self, chosen: Sequence[Indices]) -> list[Floats]:
        """In each fold's own rows, what least squares on its chosen columns leaves."""
        task = self.task
        return [
            residuals_from(task, task.take(rows), columns)[held_out]
            for rows, held_out, columns in zip(self.training(), self.held_out, chosen, strict=True)
        ]

    def explained(self, errors: Sequence[Floats]) -> Explained:
        """The comparison is with the training mean, so that no covariate gives exactly zero."""
        left, null = self._by_repeat(errors), self._by_repeat(self._null)
        share, clustering = self.task.within.share, self.clustering
        r2 = _gain(float(np.sum(left**2 @ share)), float(np.sum(null**2 @ share)))
        if clustering is None:
            return Explained(r2, 0.0, r2)
        after, before = (
            Squares(*np.mean([clustering.squares(row) for row in rows], axis=0).tolist())
            for rows in (left, null)
        )
        # The variance between clusters is a difference that a pilot may put near zero, which
        # makes its ratio wild. So it gets no more credit than the clusters' means show.
        between = min(
            _gain(after.between - after.within, before.between - before.within),
            _gain(after.between, before.between),
        )
        return Explained(r2, between, _gain(after.within, before.within))

    def _by_repeat(self, errors: Sequence[Floats]) -> Floats:
        rows = np.empty((len(errors) // self.folds, self.task.within.rows))
        for k, (held_out, values) in enumerate(zip(self.held_out, errors, strict=True)):
            rows[k // self.folds, held_out] = values
        return rows

    def in_sample(self, columns: Indices) -> float:
        left = self._basis(columns).residual(self.task.y)
        return 1 - len(left) * float(left @ left) / self.total if len(columns) else 0.0

    def _basis(self, columns: Indices) -> Basis:
        return Basis.of(self.task.within, self.task.chosen(columns))

    def adjusted(self, design: Design, columns: Indices, explained: Explained) -> Design:
        """The design with these covariates. A trial refits them, so they never count as harm."""
        if design.icc is not None:
            columns = columns[:0] if self.clustering is None else self.clustering.level(columns)
        return design._replace(
            r2_between=max(explained.between, 0.0),
            r2_within=max(explained.r2 if design.icc is None else explained.within, 0.0),
            covariates=len(self._basis(columns).kept),
        )

    def estimable(self) -> Clustering:
        """The clusters, for a cluster trial whose `icc` was not given."""
        if self.clustering is None:
            raise ValueError(
                "A cluster trial needs icc, the intracluster correlation. Give it, or to estimate "
                "it, name the pilot's clusters in cluster=. They need several rows each, and no "
                "fixed effect of their own."
            )
        return self.clustering

    def notes(self, design: Design) -> list[str]:
        net = "The R-squared and the outcome's standard deviation are net of the fixed effects."
        blind = design.icc is not None and self.clustering is None
        return [net] * bool(self.task.within.effects) + [NO_CLUSTERS] * blind


def _gain(left: float, total: float) -> float:
    return 1 - left / total if total > 0 else 0.0
