"""Applies any rule to a task."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .. import _core
from .adaptive import adapt
from .engine import Choice, Fits, Grid, Task
from .information import by_criterion
from .plugin import by_plugin
from .rules import CV, Budget, Plugin, Rule
from .validation import by_validation


def choose(task: Task, rule: Rule, *, adaptive: bool = False) -> Choice:
    if isinstance(rule, CV):
        return by_validation(task, rule, adaptive)
    if isinstance(rule, Plugin):
        if adaptive:
            raise ValueError(
                "The plug-in rule sets its own loadings. "
                'Use adaptive=True with "cv" or a criterion.'
            )
        return by_plugin(task, rule)
    task = adapt(task) if adaptive else task
    if isinstance(rule, str):
        return by_criterion(task, rule)
    if isinstance(rule, Budget):
        return _by_budget(task, rule.t)
    return Choice(
        task.path(Grid(np.array([rule])), refit=True), 0, "the caller", task.objective.l1_ratio
    )


def choose_mix(task: Task, rule: Rule, l1_ratios: Sequence[float], *, adaptive: bool) -> Choice:
    """The best choice over several shares of lasso, all on the same folds."""
    if len(l1_ratios) == 1:
        return choose(task, rule, adaptive=adaptive)
    if not isinstance(rule, (CV, str)):
        raise ValueError(
            "Choosing among several l1_ratio values needs cross-validation or a criterion."
        )
    choices = (choose(task.changed(l1_ratio=ratio), rule, adaptive=adaptive) for ratio in l1_ratios)
    return min(choices, key=lambda choice: choice.curve.loss)


def _by_budget(task: Task, budget: float) -> Choice:
    if task.objective.l1_ratio not in (0, 1):
        raise ValueError(
            "A Budget bounds one norm, so it is for lasso or ridge, not for an elastic net."
        )
    with task.separation():
        fits = Fits.of(_core.spend(task.data, task.objective, budget, task.within.threads))
    notes = (
        ["The budget does not bind: the unpenalised fit spends less."]
        if fits.lambdas[0] == 0
        else []
    )
    return Choice(fits, 0, f"a budget of {budget:g}", task.objective.l1_ratio, None, notes)
