"""Choosing a penalty by cross-validation."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core
from ..algebra.absorbed import absorbed_leverage
from ..data.block import Floats
from .adaptive import adapt
from .engine import Choice, Fits, Grid, Task
from .folds import Assignment, check_folds, coarsest, random_folds
from .plugin import homoskedastic_penalty
from .rules import CV
from .search import search

#: The most fits that one cross-validation may ask for.
MOST_FOLDS = 20_000


@dataclass(frozen=True, eq=False)
class CVCurve:
    lambdas: Floats
    #: The held-out score at each penalty, and its standard error over folds.
    mean: Floats
    se: Floats
    #: "mse", "deviance" or "auc".
    score: str
    index_min: int
    index_1se: int
    folds: int
    #: Where the plug-in rule falls on this scale, or NaN if it has no place on it.
    lambda_plugin: float

    @property
    def lambda_min(self) -> float:
        """The penalty with the best score."""
        return float(self.lambdas[self.index_min])

    @property
    def lambda_1se(self) -> float:
        """The largest penalty whose score is within one standard error of the best."""
        return float(self.lambdas[self.index_1se])

    @property
    def loss(self) -> float:
        """The best score, turned so that smaller is better."""
        return float(self.mean[self.index_min]) * (-1 if self.score == "auc" else 1)


class _Folds(NamedTuple):
    assignments: list[NDArray[np.uint32]]
    count: int  # type: ignore[assignment]
    score: str
    post: bool
    factors: list[Floats]


def by_validation(task: Task, rule: CV, adaptive: bool) -> Choice:
    objective, within = task.objective, task.within
    score = rule.score or ("deviance" if objective.logit else "mse")
    if score == "auc" and not objective.logit:
        raise ValueError('score="auc" needs family="binomial".')
    if rule.post and objective.l1_ratio == 0:
        raise ValueError("A ridge selects nothing, so CV(post=True) has no refit to score.")
    _check_moments(task, rule)
    sign = -1 if score == "auc" else 1
    full = adapt(task) if adaptive else task
    closed_form = (
        rule.leaves_one_out
        and objective.l1_ratio == 0
        and not (objective.logit or task.clusters or adaptive)
    )
    if closed_form:
        count = within.rows
        check_folds(np.arange(count, dtype=np.int32), count, None)
        base = absorbed_leverage(within) + within.lead * within.share
    else:
        assignments, count = split(task, rule, both_held_out=score == "auc")
        training = (np.flatnonzero(a != k) for a in assignments for k in range(count))
        factors = (
            [adapt(task.take(rows)).objective.factors for rows in training] if adaptive else []
        )
        folds = _Folds([a.view(np.uint32) for a in assignments], count, score, rule.post, factors)
        shares = np.array([np.bincount(a, within.share, count) for a in assignments], dtype=float)

    def evaluate(grid: Grid) -> tuple[Fits, Floats, tuple[Floats, Floats]]:
        with task.separation():
            if closed_form:
                fits, mean, se = _core.leave_one_out(
                    task.data, objective, grid, base, within.threads
                )
            else:
                fits, scores = _core.cross_validate(
                    task.data, full.objective, grid, folds, within.threads
                )
                mean, se = pool(scores, shares)
        return Fits.of(fits), sign * mean, (mean, se)

    fits, best, (mean, se) = search(
        Grid() if rule.lambdas is None else Grid.at(rule.lambdas), evaluate
    )
    within_one_se = int(np.argmax(sign * mean <= sign * mean[best] + se[best]))
    plugin = math.nan if adaptive else homoskedastic_penalty(task, fits, best)
    curve = CVCurve(fits.lambdas, mean, se, score, best, within_one_se, count, plugin)
    notes = []
    if rule.lambdas is not None and best == len(mean) - 1 > 0 and fits.lambdas[best] > 0:
        notes.append(
            "The best of the given lambdas is the smallest, so a smaller one may be better."
        )
    kind = "leave-one-out" if rule.leaves_one_out else f"{count}-fold"
    label = f"{kind} cross-validation" + (", one-standard-error rule" if rule.rule == "1se" else "")
    return Choice(
        fits, best if rule.rule == "min" else within_one_se, label, objective.l1_ratio, curve, notes
    )


def split(task: Task, rule: CV, *, both_held_out: bool = False) -> tuple[list[Assignment], int]:
    """The fold of every row in each repeat, and how many folds there are."""
    rows, cluster = task.within.rows, coarsest(task.clusters)
    classes = task.y if task.objective.logit else None
    _check_moments(task, rule)
    if task.folds is not None:
        assignments, count = [task.folds.codes], task.folds.count
    else:
        count = (rows if cluster is None else cluster.count) if rule.leaves_one_out else rule.folds
        assignments = random_folds(rows, count, rule.repeats, task.seed, cluster, classes)
    if count * len(assignments) > MOST_FOLDS:
        raise ValueError(
            f"That is {count * len(assignments):,} folds, "
            f"past the limit of {MOST_FOLDS:,}. Use fewer."
        )
    for assignment in assignments:
        check_folds(assignment, count, classes, both_held_out=both_held_out)
    return assignments, count


def _check_moments(task: Task, rule: CV) -> None:
    """Moments come with their folds, which a rule may not contradict."""
    if task.counts is None or task.folds is None:
        return
    if rule.leaves_one_out or rule.repeats > 1 or rule.folds not in (CV.folds, task.folds.count):
        task.require_rows(
            f"Any split but their own {task.folds.count} folds",
            "Set folds= in Moments.from_frames.",
        )


def pool(scores: Floats, shares: Floats) -> tuple[Floats, Floats]:
    """The mean score of each model and its standard error, each averaged over the repeats.

    `scores` is models by folds of all repeats, and `shares` is the weight by repeat and fold.
    """
    by_repeat = scores.reshape(len(scores), *shares.shape)
    means = np.sum(by_repeat * shares, axis=2)
    variances = np.sum((by_repeat - means[:, :, None]) ** 2 * shares, axis=2) / (
        shares.shape[1] - 1
    )
    return means.mean(axis=1), np.sqrt(variances.mean(axis=1))
