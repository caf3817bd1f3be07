"""The plug-in penalty: its level is set here, and its loadings are iterated in the core."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from ..algebra.absorbed import partialling
from ..algebra.basis import Basis
from ..data.block import Block, Floats
from .engine import Choice, Fits, Task
from .folds import by_appearance, coarsest
from .rules import Plugin

#: With fewer clusters than this, selection is unreliable even with the guard.
FEW_CLUSTERS = 20


class _Settings(NamedTuple):
    robust: bool
    clusters: Any
    guard: bool
    multiplier: float
    quantile: float
    simulation: tuple[float, int, int] | None
    sqrt: bool
    initial: int
    first_factor: float
    max_fits: int
    post_residuals: bool
    degrees_of_freedom: int


def upper_quantile(tail: float) -> float:
    """The point of the standard normal with `tail` above it."""
    from statistics import NormalDist

    return -NormalDist().inv_cdf(tail)


def homoskedastic_penalty(task: Task, fits: Fits, position: int) -> float:
    """The default level times the noise that a fit leaves, as a standardised lasso's lambda."""
    n, objective = task.nobs, task.objective
    if objective.l1_ratio != 1 or not objective.standardize or n < 2:
        return math.nan
    if objective.logit:
        mean = float(task.y @ task.within.share)
        variance = mean * (1 - mean)
    else:
        # Levels stand in for the rank of the fixed effects, which can be costly.
        absorbed = task.within.lead + sum(effect.count for effect in task.within.effects)
        free = n - absorbed - int(np.count_nonzero(fits.values[position]))
        variance = n * float(fits.deviance[position]) / free if free > 0 else math.nan
    quantile = upper_quantile(0.1 / math.log(n) / (2 * max(task.penalized, 1)))
    return Plugin.c * quantile * math.sqrt(max(variance, 0) / n)


def plugin_choices(
    task: Task, rule: Plugin, more: Sequence[Floats] = (), forced: Block | None = None
) -> list[Choice]:
    """The lasso of the task's outcome and of each of `more`, after partialling out `forced`."""
    n, objective = task.nobs, task.objective
    loadings = rule.loadings or ("cluster" if task.clusters else "heteroskedastic")
    if loadings != "homoskedastic" or rule.x_dependent:
        task.require_rows(
            "A plug-in penalty with robust loadings or a simulated level",
            'Use Plugin(loadings="homoskedastic"), "cv" or a criterion.',
        )
    cluster = coarsest(task.clusters) if loadings == "cluster" else None
    if loadings == "cluster" and cluster is None:
        raise ValueError('loadings="cluster" needs cluster=.')
    if cluster is not None and rule.x_dependent:
        cluster = by_appearance(cluster)
    if cluster is not None and cluster.count < 2:
        raise ValueError(f"{cluster.name} has only one cluster, and loadings need at least two.")
    if objective.l1_ratio != 1:
        raise ValueError(
            "The plug-in penalty is for the lasso. "
            'For ridge or elastic net use "cv" or a criterion.'
        )
    if rule.sqrt and objective.logit:
        raise ValueError("The square-root lasso is for least squares, not for a logit.")
    controls = None
    if forced is not None and forced.width:
        within, controls = partialling(task.within, forced)
        task = replace(task, within=within)
    used = task.absorbed + (0 if controls is None else len(controls.kept))
    if n - used < 2:
        raise ValueError(
            f"There are too few rows for the plug-in penalty: {n} rows, less {used} for "
            "unpenalised terms, leave no way to estimate the noise."
        )
    gamma = rule.gamma or 0.1 / math.log(n if cluster is None else cluster.count)
    settings = _Settings(
        robust=loadings != "homoskedastic",
        clusters=None if cluster is None else cluster.for_core(),
        guard=rule.guard,
        multiplier=rule.c / math.sqrt(n),
        quantile=upper_quantile(gamma / (2 * max(task.penalized, 1))),
        simulation=(gamma, rule.draws, task.seed) if rule.x_dependent else None,
        sqrt=rule.sqrt,
        initial=rule.initial,
        first_factor=rule.first_factor if rule.max_fits > 1 else 1.0,
        max_fits=rule.max_fits,
        post_residuals=rule.residuals == "post",
        degrees_of_freedom=n - used,
    )
    basis = None if controls is None else controls.controls()
    with task.separation():
        results = _core.plugin(task.data, more, basis, objective, settings, task.within.threads)
    label = f"the plug-in rule ({'square-root, ' if rule.sqrt else ''}{loadings} loadings)"
    few = (
        []
        if cluster is None or cluster.count >= FEW_CLUSTERS
        else [
            f"With only {cluster.count} clusters the plug-in selection is unreliable, "
            "and 95% intervals after it cover about 85% of the time."
        ]
    )
    unsettled = [
        f"The plug-in loadings were still changing after {rule.max_fits} fits; the last is used."
    ]
    return [
        Choice(Fits.of(fits), 0, label, 1.0, None, few if settled else few + unsettled)
        for fits, _, settled in results
    ]


def by_plugin(task: Task, rule: Plugin) -> Choice:
    """Least squares partials the unpenalised columns out first. A logit fits them alongside."""
    factors = task.objective.factors
    kept = np.flatnonzero(factors == 0)
    if task.objective.logit or not len(kept):
        return plugin_choices(task, rule)[0]
    forced = task.chosen(kept)
    controls = Basis.of(task.within, forced)
    choice = plugin_choices(
        task.changed(factors=np.where(factors == 0, np.inf, factors)), rule, (), forced
    )[0]
    fits = choice.fits
    rest = task.y - task.chosen(fits.support).times(fits.values[0])
    coef, intercept = controls.regress(rest, len(kept))
    support = np.concatenate([fits.support, kept])
    order = np.argsort(support)
    estimated = set(kept[controls.kept].tolist())
    columns = (task.x.take([j]).dense() for j in support[order].tolist())
    sd = np.array([np.linalg.norm(task.within.whiten(column).values) for column in columns])
    fits = fits._replace(
        support=support[order],
        values=np.concatenate([fits.values[0], coef])[None, order],
        intercept=np.array([intercept]),
        columns=fits.columns._replace(
            constant=[j for j in fits.columns.constant if j not in estimated],
            sd=sd,
        ),
    )
    return Choice(fits, 0, choice.rule, 1.0, None, choice.notes)
