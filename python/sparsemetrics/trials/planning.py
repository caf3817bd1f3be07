"""Chooses what to measure and how many to sample."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from ..data.checks import integer, listing, number, public, warn
from ..progress import progress
from ..selection.inputs import Options, survey_notes
from .appraisal import Appraiser, Option
from .design import Design, figures
from .modules import Menu, read
from .pilot import Pilot, as_folds, as_seconds
from .plan import TrialPlan
from .search import Found, Pricing, Searcher
from .sizing import MOST_UNITS, Brief
from .wording import describe_icc

#: An estimated correlation gets a warning if its interval allows this multiple of the effect.
_FRAGILE = 1.25
_FEW_CLUSTERS = 20


@public
def plan_trial(
    X: Any,
    y: Any = None,
    *,
    budget: float | None = None,
    effect: float | None = None,
    unit_cost: float,
    modules: Any = None,
    costs: Any = None,
    keep: Any = None,
    cluster_cost: float | None = None,
    cluster_size: int | None = None,
    icc: float | tuple[float, float] | None = None,
    cluster: Any = None,
    treated: float = 0.5,
    attrition: float = 0.0,
    take_up: float = 1.0,
    alpha: float = 0.05,
    power: float = 0.8,
    sides: int = 2,
    sd: float = 1.0,
    weights: Any = None,
    folds: Any = None,
    resamples: int = 100,
    time_limit: float | None = 60,
    data: Any = None,
    missing: str = "error",
    seed: int = 0,
    threads: int | None = None,
) -> TrialPlan:
    """Choose covariates and sample size together, from a pilot as `(X, y)` or `(formula, data)`.

    budget: what may be spent, to detect as small an effect as possible.
    effect: instead, what must be detected, at as small a cost as possible.
    unit_cost: what one more person costs, without any module.
    modules: a mapping from each module's name to `(cost for one person, columns)`.
    costs: a mapping from single covariates to their costs, or one cost for each that is in no
        module. A covariate with no price is not offered.
    keep: the covariates or modules that are always measured. Their modules are paid for.
    cluster_cost: what one more cluster costs, without its people. It makes the trial a cluster
        trial, and the clusters' size is chosen too unless `cluster_size` fixes it.
    icc: the intracluster correlation, or a range `(low, high)` to plan for the worst of. The
        default is the pilot's.
    cluster: the pilot's clusters, which folds and resamples keep whole.
    folds: how many, or each row's fold, or a `CV`. The default is 10, drawn three times.
    resamples: in how many bootstrap samples to count each module's selections.
    time_limit: seconds for all searches, after which `optimal` may be false, with a warning.
    The other options are those of `mde` and `elastic_net`.
    """
    arguments = dict(locals())
    design, rule = Design.among(arguments), as_folds(folds)
    brief, clustered = _brief(budget, effect, unit_cost, cluster_cost, cluster_size, icc)
    resamples = integer("resamples", resamples, 0, 100_000)
    seconds = as_seconds(time_limit)
    sample, task, menu = read(X, y, Options.among(arguments), modules, costs, rule and rule.labels)
    sample.require_finite()
    with sample.explained(), progress("Planning") as watch:
        pilot = Pilot(task, rule, sample.outcomes.names[0])
        icc_range = (min(brief.iccs), max(brief.iccs)) if brief.iccs else None
        if clustered and icc_range is None:
            brief, icc_range = _estimated(brief, pilot), pilot.estimable().interval()
        design = design._replace(icc=max(brief.iccs, default=None))
        brief = brief.adding(sum(menu.forced.values()))
        appraiser = Appraiser(pilot, menu, design, brief)
        nothing, everything = appraiser.fixed(()), appraiser.fixed(range(len(menu.costs)))
        _require_trial(nothing)

        searcher = Searcher(pilot, menu, seconds)
        pricing = Pricing.of(brief, design, pilot.clustering is not None)
        winner = searcher.best(searcher.whole, pricing, time_share=0.5)
        points = [p for p in searcher.frontier(pricing.floor) if p[0].modules != winner.modules]
        choices = [(winner, pricing), *points]
        options = appraiser.searched(searcher, choices)
        votes, rng = np.zeros(len(menu.costs)), np.random.default_rng(task.seed)
        for done in range(resamples):
            votes[list(searcher.resampled(pricing, rng).modules)] += 1
            watch((done + 1) / resamples)

    feasible = [(f, option) for (f, _), option in zip(choices, options, strict=True) if option.size]
    chosen = options[0]
    if chosen.size is None:
        chosen = min(feasible, key=lambda f: f[0].objective(pricing))[1] if feasible else nothing
    if all(option.modules != nothing.modules for option in options):
        options.append(nothing)
    plan = TrialPlan(
        outcome=sample.outcomes.names[0],
        nobs=sample.nobs,
        outcome_sd=pilot.sd,
        optimal=winner.proved and chosen is options[0],
        objective=winner.objective(pricing) if chosen is options[0] else math.nan,
        inflation=searcher.inflation,
        icc_range=icc_range,
        resamples=resamples,
        notes=[*sample.notes, *menu.notes, *survey_notes(task), *pilot.notes(design)],
        _chosen=chosen,
        _nothing=nothing,
        _everything=everything,
        _frontier=sorted(options, key=lambda option: (option.module_cost, len(option.modules))),
        _prices=menu.prices,
        _frequency=_frequencies(menu, votes.tolist(), resamples),
    )
    plan.notes.extend(_search_notes(searcher, winner, options[0], seconds))
    plan.notes.extend(_design_notes(plan, pilot, nothing, estimated=icc is None))
    return plan


def _brief(
    budget: Any, effect: Any, unit_cost: Any, cluster_cost: Any, cluster_size: Any, icc: Any
) -> tuple[Brief, bool]:
    """The brief, and whether clusters are randomised."""
    if (budget is None) == (effect is None):
        raise ValueError("Give either budget, to minimise the effect, or effect, to minimise cost.")
    clustered = cluster_cost is not None or cluster_size is not None
    if icc is not None and not clustered:
        raise ValueError("icc is for a cluster trial, which needs cluster_cost or cluster_size.")
    iccs = np.empty(0) if icc is None else figures("icc", icc).ravel()
    if icc is not None and (len(iccs) not in (1, 2) or iccs.max() == 1):
        raise ValueError(f"icc takes a number below 1, or a range (low, high), not {icc!r}.")
    size = None if cluster_size is None else integer("cluster_size", cluster_size, 1)
    brief = Brief(
        number("unit_cost", unit_cost, strict=True),
        0.0 if cluster_cost is None else number("cluster_cost", cluster_cost),
        size if clustered else 1,
        None if budget is None else number("budget", budget, strict=True),
        None if effect is None else number("effect", effect, strict=True),
        tuple(iccs.tolist()),
    )
    if (brief.budget or 0) > MOST_UNITS * brief.unit_cost:
        raise ValueError(
            f"budget buys more than {MOST_UNITS:,.0f} units. Is unit_cost in the same currency?"
        )
    return brief, clustered


def _estimated(brief: Brief, pilot: Pilot) -> Brief:
    icc = pilot.estimable().icc()
    if icc > 1 - 1e-9:
        raise ValueError(
            "The outcome does not vary within the pilot's clusters. Give one row for each, and "
            "plan with the cluster as the unit."
        )
    return replace(brief, iccs=(icc,))


def _require_trial(nothing: Option) -> None:
    brief = nothing.brief
    if nothing.size is None and brief.budget is None:
        raise ValueError(
            f"effect={brief.effect:g} is too small for a trial of {MOST_UNITS:,.0f} units to "
            "detect. It is in standard deviations unless sd= is given."
        )
    if nothing.size is None:
        raise ValueError(
            f"budget={brief.budget:,.10g} is too small for any trial: the smallest, with two in "
            "each arm and a degree of freedom, "
            f"costs {brief.least_cost(nothing.design):,.10g}."
        )


def _frequencies(menu: Menu, votes: list[float], resamples: int) -> dict[str, float]:
    if not resamples:
        return dict.fromkeys(menu.prices, math.nan)
    shares = {name: vote / resamples for name, vote in zip(menu.offered, votes, strict=True)}
    return {name: shares.get(name, float(name in menu.forced)) for name in menu.prices}


def _search_notes(searcher: Searcher, winner: Found, best: Option, seconds: float) -> list[str]:
    notes = []
    if best.size is None:
        notes.append(
            warn(
                f"The budget allows no trial with the best modules ({listing(best.modules)}). The "
                "plan is the best on the frontier that it does allow, and is not proved optimal."
            )
        )
    if winner.crowded:
        notes.append(
            warn(
                "The plan measures as many columns as so small a pilot is allowed to choose, and "
                "probably buys noise. Offer fewer modules."
            )
        )
    stopped, remedy = f"stopped at time_limit={seconds:g}", "Raise it, or offer fewer modules."
    if not winner.proved:
        notes.append(
            warn(f"The search {stopped}, so the plan is the best found and not exact. {remedy}")
        )
    elif not searcher.proved:
        notes.append(
            warn(
                f"The plan is exact, but searches in folds or for the frontier {stopped}. {remedy}"
            )
        )
    return notes


def _design_notes(plan: TrialPlan, pilot: Pilot, nothing: Option, *, estimated: bool) -> list[str]:
    notes, plain = [], nothing.size
    assert plain is not None
    if plain.cost < plan.cost if plan.budget is None else plain.mde < plan.mde:
        notes.append(
            "Out of sample, measuring nothing does better than this plan: the pilot does not show "
            "that its modules pay for themselves."
        )
    if plan.clusters is None:
        if pilot.task.clusters:
            notes.append("Individuals are randomised. To randomise clusters, give cluster_cost.")
        return notes
    if estimated:
        note, worst = describe_icc(pilot.estimable()), max(plan.mde_range)
        fragile = f"{note} At the top of that interval the plan detects only {worst:.3g}."
        notes.append(warn(fragile) if worst > _FRAGILE * plan.mde else note)
    if plan.clusters < _FEW_CLUSTERS:
        notes.append(
            f"With only {plan.clusters} clusters, cluster-robust tests are unreliable. Consider a "
            "smaller cluster_size."
        )
    return notes
