"""The plan against brute force, and against simulated truths."""

import itertools

import numpy as np
import pytest

import sparsemetrics as spm
from support import shared
from support.trials import assignment, pilot, rejects, village_power, villages

QUICK = {"folds": 2, "resamples": 0}
MONEY = {"budget": 20_000, "unit_cost": 10}


def survey(seed, count=10):
    """Modules of one to three correlated columns, of which two share a column and one is free."""
    rng = np.random.default_rng(seed)
    widths = rng.integers(1, 4, count)
    coef = rng.normal(size=widths.sum()) * 0.4 * (rng.random(widths.sum()) < 0.6)
    data = pilot(seed, 250, coef, 0.3)
    groups = [list(part) for part in np.split(data.columns[:-1].to_numpy(), widths.cumsum()[:-1])]
    groups[1].append(groups[0][0])
    costs = [*rng.exponential(1.5, count - 1), 0.0]
    return data, {f"m{k}": pair for k, pair in enumerate(zip(costs, groups, strict=True))}


def every_choice(data, modules, inflation=1.0):
    """Each set of modules, with its penalised share of variance left and its cost."""
    rows, y = len(data) / inflation, (data.y - data.y.mean()).to_numpy()
    centred = {name: (column - column.mean()).to_numpy() for name, column in data.items()}
    for size in range(len(modules) + 1):
        for names in itertools.combinations(modules, size):
            columns = {column for name in names for column in modules[name][1]}
            x = np.array([centred[column] for column in columns]).reshape(-1, len(y)).T
            left = y - x @ np.linalg.lstsq(x, y, rcond=None)[0]
            variance = left @ left / (y @ y) * max(rows, 100) ** (len(columns) / rows)
            yield list(names), variance, sum(modules[name][0] for name in names)


@pytest.mark.parametrize("seed", range(12))
def test_the_modules_equal_brute_force(seed):
    data, modules = survey(seed, 10 - seed % 3)
    choices, odds = list(every_choice(data, modules)), 0.1 / 0.9
    clusters = {"cluster_cost": 200, "icc": 0.1}
    for options, objective in (
        ({}, lambda v, c: v * (10 + c)),
        (clusters, lambda v, c: v * (10 + c)),
        (clusters | {"cluster_size": 8}, lambda v, c: (v + 8 * odds) * (200 / 8 + 10 + c)),
    ):
        plan = spm.plan_trial("y ~ .", data, modules=modules, **MONEY, **QUICK, **options)
        names, *best = min(choices, key=lambda choice: objective(*choice[1:]))
        assert (plan.modules, plan.optimal) == (names, True)
        assert plan.objective == pytest.approx(objective(*best))

    village = np.arange(len(data)) // 5
    plan = spm.plan_trial(
        "y ~ .", data, modules=modules, cluster=village, **clusters, **MONEY, **QUICK
    )
    assert (
        plan.modules
        == min(
            every_choice(data, modules, plan.inflation),
            key=lambda choice: choice[1] * ((200 * odds) ** 0.5 + (10 + choice[2]) ** 0.5) ** 2,
        )[0]
    )


@pytest.mark.parametrize("seed", range(4))
def test_the_frontier_holds_the_best_choice_at_every_unit_cost(seed):
    data, modules = survey(seed, 8)
    names, variances, costs = zip(*every_choice(data, modules), strict=True)
    units = np.geomspace(1e-5, 1e5, 20_000)[:, None]
    winners = {tuple(names[k]) for k in np.argmin(variances * (units + costs), axis=1)}
    frontier = spm.plan_trial("y ~ .", data, modules=modules, **MONEY, **QUICK).frontier
    assert set(map(tuple, frontier.modules)) == winners | {()}
    assert frontier.module_cost.is_monotonic_increasing
    assert frontier.chosen.sum() == 1


@pytest.mark.parametrize(("icc", "cluster_cost"), [(0.15, 150), (0.0, 150), (0.3, 0), (0.02, 900)])
def test_the_clusters_and_their_size_equal_brute_force(icc, cluster_cost):
    options = {"unit_cost": 7, "costs": {"x0": 0.7}, "cluster_cost": cluster_cost, "icc": icc}
    plan = spm.plan_trial("y ~ .", pilot(0), budget=9000, **options, **QUICK)
    clusters, size = np.meshgrid(np.arange(4, 1200), np.arange(1, 300))
    cost = clusters * (cluster_cost + 7.7 * size)
    clusters, size, cost = (values[cost <= 9000] for values in (clusters, size, cost))
    effects = spm.mde(clusters=clusters, cluster_size=size, icc=icc, r2_within=plan.r2_within)
    best = effects.argmin()
    assert (plan.clusters, plan.cluster_size) == (clusters[best], size[best])
    assert plan.mde == pytest.approx(effects[best])
    cheapest = spm.plan_trial("y ~ .", pilot(0), effect=1.2 * plan.mde, **options, **QUICK)
    assert cheapest.cost == pytest.approx(cost[effects <= 1.2 * plan.mde].min())


def test_a_strong_predictor_is_bought_only_while_it_beats_more_units():
    """It halves the variance, so it is worth about as much as a unit."""
    data = pilot(0, 2000, [1.0])
    cheap, dear = (spm.plan_trial("y ~ .", data, costs=cost, **MONEY) for cost in (1, 15))
    assert (cheap.modules, cheap.n, dear.modules, dear.n) == (["x0"], 1818, [], 2000)
    assert cheap.mde < cheap.alternatives.mde["nothing"] == spm.mde(2000)
    assert dear.mde < dear.alternatives.mde["everything"]
    assert (cheap.frequency["x0"], dear.frequency["x0"]) == (1, 0)


@pytest.mark.parametrize(("rows", "width"), [(40, 1), (200, 1), (200, 3)])
def test_free_noise_is_seldom_bought(rows, width):
    modules = {"signal": (1, [0]), "noise": (0, range(1, width + 1))}
    bought = []
    for seed in range(500):
        data = pilot(seed, rows, [1.0, *np.zeros(width)]).to_numpy()
        plan = spm.plan_trial(data[:, :-1], data[:, -1], modules=modules, **MONEY, **QUICK)
        bought.append("noise" in plan.modules)
    assert np.mean(bought) <= 0.05


def test_free_noise_of_cluster_level_is_seldom_bought():
    options = {"cluster": "village", "cluster_cost": 100, "icc": 0.2, "costs": {"x": 1, "idle": 0}}
    plans = [
        spm.plan_trial("y ~ .", villages(seed, 30, 20), **options, **MONEY, **QUICK)
        for seed in range(300)
    ]
    assert np.mean(["idle" in plan.modules for plan in plans]) <= 0.05
    assert all("x" in plan.modules for plan in plans)


def test_the_search_does_not_flatter_the_effect():
    """Among thirty columns of noise one often passes, and would pass a plain cross-validation."""
    plans = [
        spm.plan_trial(
            "y ~ .", pilot(seed, 100, np.zeros(30)), costs=0, resamples=0, folds=10, **MONEY
        )
        for seed in range(30)
    ]
    fooled = [plan for plan in plans if plan.modules]
    assert np.mean([plan.r2_in for plan in fooled]) > 0.06
    assert np.mean([plan.r2 for plan in fooled]) < 0


def test_planned_individual_trials_have_the_stated_power():
    data = pilot(0, 3000)
    plan = spm.plan_trial("y ~ .", data, budget=4000, unit_cost=10, costs=0.5, resamples=0)
    assert plan.covariates == ["x0", "x1"]
    d, (x0, x1, e) = assignment(plan.n), np.random.default_rng(1).normal(size=(3, 4000, plan.n))
    y = plan.mde * plan.outcome_sd * d + x0 + 0.5 * x1 + e
    assert rejects(y, [d, x0, x1]).mean() == pytest.approx(0.8, abs=0.03)


def test_planned_cluster_trials_have_the_stated_power():
    options = {"cluster": "village", "cluster_cost": 200, "costs": 0.5}
    plan = spm.plan_trial("y ~ .", villages(0, 2000), **options, **MONEY, **QUICK)
    assert plan.covariates == ["x", "w"]
    found = village_power(plan.mde * plan.outcome_sd, plan.clusters, plan.cluster_size)
    assert found == pytest.approx(0.8, abs=0.03)


def test_thirty_modules_are_proved():
    data, modules = survey(0, 30)
    assert spm.plan_trial("y ~ .", data, modules=modules, **MONEY, **QUICK).optimal


def test_a_search_that_is_cut_off_says_so():
    data = pilot(0, 400, np.full(90, 0.12), 0.3)
    with pytest.warns(spm.SparsemetricsWarning, match="time_limit=0.*not exact"):
        plan = spm.plan_trial("y ~ .", data, costs=0.01, time_limit=0, **MONEY, **QUICK)
    assert not plan.optimal
    assert "not proved" in plan.summary()


def test_emerge_with_every_covariate_priced():
    data = shared.data("emerge.csv")
    plan = spm.plan_trial("literacy ~ . - strata - enumerator", data, costs=0.2, **MONEY)
    assert (len(plan.tidy()), plan.optimal) == (22, True)
    assert {"male", "expressive"} <= set(plan.modules)
    assert 0 < plan.r2 < plan.r2_in
    assert plan.mde < plan.alternatives.mde[["nothing", "everything"]].min()
