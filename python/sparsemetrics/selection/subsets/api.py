"""Searches for the best models, and chooses among their sizes."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ... import _core
from ...data.block import Floats
from ...data.checks import choice, flag, integer, listing, number, public, warn
from ..criteria import CRITERIA, LABELS, Criteria
from ..information import full_variance
from ..inputs import Options, load, survey_notes
from ..linear import Layout
from ..refit import refit, residuals_from
from ..rules import CV, as_rule
from ..validation import pool, split
from .problem import Problem, Ranking, Sizes, ranking_weights, variables_of
from .result import SubsetFit

#: A search of one problem, given how many searches remain, this one included.
Search = Callable[[Problem, int], Sizes]


@public
def best_subset(
    X: Any,
    y: Any = None,
    criterion: str | CV = "auto",
    max_size: int | None = None,
    keep: Any = None,
    time_limit: float | None = 60,
    *,
    all_sizes: bool = True,
    top: int = 1,
    weights: Any = None,
    cluster: Any = None,
    intercept: bool = True,
    data: Any = None,
    missing: str = "error",
    seed: int = 0,
    threads: int | None = None,
) -> SubsetFit:
    """Find and prove the least-squares model of each size, for `(X, y)` or `(formula, data)`.

    criterion: chooses the size: "aic", "aicc", "bic", "ebic", "cp", "adjr2", "cv", "cv1se" or a
        `CV`. "auto" is BIC, or EBIC if there are more than half as many columns as rows.
    max_size: the most variables in a model. A factor is one variable.
    keep: the names or positions of columns that are always in.
    time_limit: seconds, after which the best found returns with `optimal` false and a warning.
    all_sizes: False proves only the criterion's winner, which is much faster.
    top: how many models of each size to keep, for `models()`.
    The other options are those of `elastic_net`.
    """
    sizer = _Sizer(X, y, criterion, max_size, Options.among(locals()), "Best subset")
    top = integer("top", top, 1, 1000)
    deadline = (
        None
        if time_limit is None or time_limit == math.inf
        else time.monotonic() + number("time_limit", time_limit)
    )
    if max_size is None:
        sizer.most = min(sizer.most, _core.MAX_SUBSET_SIZE)

    def seconds(searches: int) -> float | None:
        return None if deadline is None else max(deadline - time.monotonic(), 0) / searches

    with sizer.sample.explained():
        if flag("all_sizes", all_sizes):
            fit = sizer.choose(
                lambda problem, searches: problem.best(sizer.most, top, seconds(searches))
            )
        elif isinstance(sizer.rule, CV) or top > 1:
            raise ValueError("Cross-validation and top= need every size. Leave all_sizes=True.")
        else:
            fit = sizer.winner(seconds(1))
    if not fit.optimal:
        fit.notes.append(
            warn(
                f"The search stopped at time_limit={time_limit:g}, so the result is the best found "
                f"and is not proved: another model may be up to {fit.gap:.2%} better. Raise "
                "time_limit, lower max_size, or pass all_sizes=False."
            )
        )
    return fit


@public
def stepwise(
    X: Any,
    y: Any = None,
    direction: str = "forward",
    criterion: str | CV = "auto",
    max_size: int | None = None,
    keep: Any = None,
    *,
    weights: Any = None,
    cluster: Any = None,
    intercept: bool = True,
    data: Any = None,
    missing: str = "error",
    seed: int = 0,
    threads: int | None = None,
) -> SubsetFit:
    """Add ("forward") or drop ("backward") one variable at a time. See `best_subset`."""
    options, forward = (
        Options.among(locals()),
        choice("direction", direction, ("forward", "backward")) == "forward",
    )
    sizer = _Sizer(
        X, y, criterion, max_size, options, f"{'Forward' if forward else 'Backward'} selection"
    )
    if sizer.problem.width > sizer.problem.df:
        if not forward:
            raise ValueError(
                f"Backward selection starts from all {sizer.problem.width:,} columns, but the "
                f'rows can fit only {sizer.problem.df:,}. Use direction="forward".'
            )
        if max_size is None:
            sizer.most = min(sizer.most, sizer.criteria.cap)
    with sizer.sample.explained():
        return sizer.choose(lambda problem, _: problem.stepwise(sizer.most, forward))


class _Sizer:
    """The data of a call, and its rule for the size."""

    def __init__(
        self, X: Any, y: Any, criterion: Any, max_size: int | None, options: Options, method: str
    ) -> None:
        named = (
            criterion
            if isinstance(criterion, CV)
            else choice("criterion", criterion, (*CRITERIA, "cv", "cv1se", "loo"))
        )
        rule = as_rule(named)
        if isinstance(rule, CV) and (rule.lambdas is not None or rule.score == "auc"):
            raise ValueError(
                "A size is chosen by squared error, so CV takes no lambdas and no AUC here."
            )
        self.sample, self.task = load(
            X, y, options, folds=rule.labels if isinstance(rule, CV) else None
        )
        self.method, self.variables = method, variables_of(self.task)
        with self.sample.explained():
            problem = self.problem = Problem.of(self.task, self.variables)
            variance = full_variance(self.task) if rule == "cp" else math.nan
        self.criteria = Criteria(problem.rows, problem.width, problem.total, problem.base, variance)
        self.rule = rule if isinstance(rule, CV) else self.criteria.resolve(str(rule))
        self.most = min(len(self.variables), problem.df)
        if max_size is not None:
            self.most = min(integer("max_size", max_size), len(self.variables))

    def choose(self, search: Search) -> SubsetFit:
        curve, in_folds = None, list[Ranking]()
        if isinstance(self.rule, CV):
            curve, in_folds = self._cross_validate(self.rule, search)
        rankings, variance = search(self.problem, 1)
        if math.isnan(self.criteria.variance):
            # A short search among many columns never fits them all, but its table has a Cp.
            if math.isnan(variance) and len(rankings) > 1 and self.problem.width <= 500:
                variance = full_variance(self.task)
            self.criteria = replace(self.criteria, variance=variance)
        models = [ranking.models[0] for ranking in rankings]
        ranks, criteria = np.array([model.rank for model in models]), self.criteria
        if curve is None:
            with np.errstate(invalid="ignore"):
                loss = criteria.loss(
                    str(self.rule), [model.rss for model in models], criteria.base + ranks
                )
            size = int(np.argmin(np.where((ranks <= criteria.cap) & ~np.isnan(loss), loss, np.inf)))
        else:
            # Errors within rounding of the least tie, so that a perfect fit gets the smallest size.
            least = int(np.argmin(curve[0]))
            slack = (
                curve[1][least] if isinstance(self.rule, CV) and self.rule.rule == "1se" else 0.0
            )
            size = int(np.argmax(curve[0] <= curve[0][least] + slack + 1e-14 * curve[0][0]))
        gaps = [
            1 - r.lower_bound / r.models[0].rss
            for r in (*rankings, *in_folds)
            if not r.proved and r.models[0].rss
        ]
        return self._result(
            dict(enumerate(rankings)),
            size,
            all(r.proved for r in (*rankings, *in_folds)),
            max(gaps, default=0.0),
            curve,
        )

    def winner(self, time_limit: float | None) -> SubsetFit:
        slope, offset = weights = ranking_weights(
            self.criteria, str(self.rule), min(self.criteria.cap, self.problem.df)
        )
        ranking = self.problem.winner(weights, self.most, time_limit)
        model = ranking.models[0]
        value = slope[model.rank] * model.rss + offset[model.rank]
        gap = 0.0 if ranking.proved or not value else 1 - ranking.lower_bound / value
        return self._result(
            {len(model.variables): ranking}, len(model.variables), ranking.proved, gap, None
        )

    def _cross_validate(
        self, rule: CV, search: Search
    ) -> tuple[tuple[Floats, Floats], list[Ranking]]:
        """The whole search is repeated on each training set."""
        task, (assignments, folds) = self.task, split(self.task, rule)
        errors, found, share = list[Floats](), [], task.within.share
        for held_out in (assignment == fold for assignment in assignments for fold in range(folds)):
            training = task.take(np.flatnonzero(~held_out))
            problem = Problem.of(training, self.variables)
            rankings = search(problem, folds * len(assignments) + 1 - len(errors)).rankings
            squares = [
                residuals_from(task, training, problem.columns(r.models[0].variables))[held_out]
                ** 2
                for r in rankings
            ]
            errors.append(np.array(squares) @ share[held_out] / share[held_out].sum())
            found += rankings
        shares = np.array(
            [np.bincount(assignment, share, folds) for assignment in assignments], dtype=np.float64
        )
        return pool(np.array(errors).T, shares), found

    def _result(
        self,
        rankings: dict[int, Ranking],
        size: int,
        proved: bool,
        gap: float,
        curve: tuple[Floats, Floats] | None,
    ) -> SubsetFit:
        task, problem, criteria, model = (
            self.task,
            self.problem,
            self.criteria,
            rankings[size].models[0],
        )
        columns = problem.columns(model.variables)
        chosen = replace(task, x=task.chosen(columns))
        fit = refit(self.method, Layout.of(self.sample), chosen, columns)
        notes = [*self.sample.notes, *fit.notes, *self._notes(rankings, size)]
        fields: dict[str, Any] = vars(fit) | {"notes": notes}
        return SubsetFit(
            **fields,
            size=size,
            criterion="cv" if isinstance(self.rule, CV) else self.rule,
            optimal=proved,
            gap=max(gap, 0.0),
            variables=problem.labels,
            rankings=rankings,
            cv=curve,
            _members=problem.members,
            _kept=problem.kept,
            _criteria=criteria,
        )

    def _notes(self, rankings: dict[int, Ranking], size: int) -> list[str]:
        problem, model = self.problem, rankings[size].models[0]
        notes = survey_notes(self.task)
        if problem.total and (tied := [k for k, ranking in rankings.items() if ranking.tied]):
            notes.append(f"Models of size {listing(tied)} tie exactly; the earliest columns win.")
        if not model.rss or size in (0, len(problem.labels)):
            return notes
        if size == self.most < self.criteria.cap:
            notes.append(
                warn(f"The chosen size is the largest that was searched ({size}). Raise max_size.")
            )
        elif (
            isinstance(self.rule, str) and self.criteria.crowded and model.rank >= self.criteria.cap
        ):
            notes.append(
                warn(
                    f"{LABELS[self.rule]} chose the largest model that it is allowed with so few "
                    f'rows ({model.rank} columns), and may overfit. Try criterion="ebic" or "cv".'
                )
            )
        return notes
