"""The options, the inputs and the result of `plan_trial`."""

import dataclasses
import pickle

import numpy as np
import pandas as pd
import pytest

import sparsemetrics as spm
from support.trials import pilot, villages

MODULES = {"a": (1, ["x0"]), "b": (0.5, ["x1", "x2"]), "c": (4, "x3")}


def plan(data=None, formula="y ~ .", **options):
    usual = {"budget": 20_000, "unit_cost": 10, "modules": MODULES, "folds": 4, "resamples": 5}
    return spm.plan_trial(formula, pilot(0) if data is None else data, **(usual | options))


def test_the_effect_follows_from_the_reported_figures():
    design = {"treated": 0.4, "attrition": 0.1, "take_up": 0.8, "power": 0.9, "sides": 1, "sd": 3}
    found = plan(**design)
    assert (found.modules, found.covariates) == (["a", "b"], ["x0", "x1", "x2"])
    assert (found.n, found.cost, found.clusters) == (1739, 1739 * 11.5, None)
    assert found.mde == pytest.approx(spm.mde(1739, r2=found.r2, covariates=3, **design))
    assert found.budgets.mde.is_monotonic_decreasing
    assert found.budgets.set_index("budget").mde[20_000] == found.mde


def test_a_target_effect_gets_the_least_cost():
    found = plan(budget=None, effect=0.15)
    assert found.n == spm.sample_size(0.15, r2=found.r2, covariates=3)
    assert found.cost == found.alternatives.cost.min() == found.n * 11.5


def test_a_covariate_in_no_module_is_neither_offered_nor_read():
    data = pilot(0).assign(id=[f"id{k}" for k in range(300)], x0=np.nan)
    found = plan(data, modules={"b": MODULES["b"]})
    assert (found.covariates, found.nobs) == (["x1", "x2"], 300)
    assert found.notes == ["Not offered, being in no one module: x0, x3, id."]


def test_what_is_kept_is_measured_and_paid_for():
    for keep in ("x3", "c"):
        found = plan(keep=keep)
        assert (found.modules, found.n, found.frequency["c"]) == (["a", "b", "c"], 1290, 1)
        assert found.alternatives.modules["nothing"] == ["c"]
    unpriced = plan(keep="x0", modules={"c": MODULES["c"]})
    assert (unpriced.modules, unpriced.covariates, unpriced.n) == ([], ["x0"], 2000)
    assert unpriced.r2 > 0.3
    marked = plan(formula="y ~ x0 + lasso(x3)", modules={"c": MODULES["c"]})
    assert marked.mde == pytest.approx(unpriced.mde)
    assert plan(keep=list(MODULES)).alternatives.mde.nunique() == 1


def test_a_column_buys_its_levels_transforms_and_missing_indicator():
    data = pilot(0).assign(g=[1, 2, 3] * 100)
    data = data.assign(y=data.y + (data.g == 2) + data.x2**2, x0=data.x0.mask(data.index < 5))
    formula = "y ~ x0 + x2 + I(x2**2) + C(g) + x0:x2"
    found = plan(data, formula, modules=None, costs=0.1, missing="indicator")
    assert found.modules == ["x0", "x2", "g"]
    assert set(found.covariates) == {"x0", "missing(x0)", "x2", "I(x2 ** 2)", "C(g)"}
    assert found.mde == pytest.approx(spm.mde(found.n, r2=found.r2, covariates=6))
    assert "x0:x2" in found.notes[-1]


def test_arrays_and_series_of_costs():
    data, costs = pilot(0), pd.Series({"x0": 1, "x1": 0.5})
    options = {"budget": 20_000, "unit_cost": 10, "costs": costs, "folds": 4}
    found = spm.plan_trial(data.drop(columns="y").to_numpy(), data.y, **options)
    assert found.modules == ["x0", "x1"]
    assert found.mde == pytest.approx(plan(modules=None, costs=costs).mde)


def test_units_order_threads_and_zero_weights_change_nothing():
    data, usual = pilot(0), plan()
    moved = data.assign(y=data.y * 1e-8, x0=data.x0 * 1e8, x1=data.x1 + 1e6).iloc[:, ::-1]
    padded = pd.concat([data.assign(w=2.0), pilot(1).assign(w=0.0)], ignore_index=True)
    dearer = {name: (1e6 * cost, columns) for name, (cost, columns) in MODULES.items()}
    for other in (
        plan(moved),
        plan(threads=1),
        plan(padded, weights="w"),
        plan(modules=dearer, budget=2e10, unit_cost=1e7),
    ):
        assert (other.modules, other.n) == (usual.modules, usual.n)
        assert other.mde == pytest.approx(usual.mde, rel=1e-8)
        assert other.frequency.equals(usual.frequency)
    assert plan(data.sample(frac=1, random_state=0)).objective == pytest.approx(usual.objective)


def test_duplicate_constant_and_perfect_columns():
    data = pilot(0).assign(copy=lambda d: d.x0, flat=0.3)
    assert plan(data, modules=None, costs={"x0": 2, "copy": 1, "flat": 0}).modules == ["copy"]
    exact = plan(data.assign(y=data.x0))
    assert exact.modules == ["a"]
    assert exact.mde == pytest.approx(0, abs=1e-6)


def test_a_range_of_correlations_is_planned_for_at_its_worst():
    found, worst = (plan(cluster_cost=100, icc=icc) for icc in ((0.05, 0.2), 0.2))
    assert (found.clusters, found.cluster_size) == (worst.clusters, worst.cluster_size)
    assert found.mde_range[0] < found.mde_range[1] == pytest.approx(found.mde)
    assert found.r2_between == 0
    assert "between clusters" in found.notes[0]


def test_a_correlation_from_few_clusters_gets_a_warning():
    options = {"modules": None, "costs": {"x": 1}, "cluster": "village"}
    with pytest.warns(spm.SparsemetricsWarning, match="estimated from 6 clusters"):
        found = plan(villages(0, 6), cluster_cost=100, **options)
    assert found.icc_range[0] < found.icc < found.icc_range[1]
    assert "Individuals are randomised" in plan(villages(0), **options).notes[-1]


def test_a_covariate_that_varies_only_within_clusters_earns_little_between_them():
    options = {"modules": None, "costs": {"x": 1}, "cluster": "village", "cluster_cost": 100}
    found = plan(villages(0, 3000), **options)
    assert (found.r2_between, found.r2_within) == pytest.approx((0, 0.5), abs=0.06)


def test_modules_that_the_budget_cannot_bear_are_given_up():
    with pytest.warns(spm.SparsemetricsWarning, match="allows no trial with the best modules"):
        found = plan(budget=45)
    assert (found.n, found.optimal) == (4, False)
    assert found.cost <= 45
    assert np.isnan(found.alternatives.mde["everything"])


def test_a_pilot_too_small_for_its_columns_gets_a_warning():
    with pytest.warns(spm.SparsemetricsWarning, match="probably buys noise"):
        found = plan(pilot(0, 10, np.ones(22)), modules=None, costs=0.1)
    assert found.r2 < found.r2_in


def test_the_result():
    found = plan(pilot(0, 3000), modules={"<b>": MODULES["a"]})
    assert len(stored := pickle.dumps(found)) < 3000
    assert pickle.loads(stored).summary() == found.summary()
    assert found.summary().splitlines()[1].startswith("Measure <b>. Enrol 1,818 units")
    assert "<b>" not in found._repr_html_()
    assert "1 of 1 module, 1,818 units" in repr(found)
    assert found.tidy().to_numpy().tolist() == [["<b>", 1, True, 1]]
    with pytest.raises(dataclasses.FrozenInstanceError):
        found.optimal = False


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"budget": 39}, "budget=39 is too small for any trial.*costs 40"),
        ({"budget": 400, "cluster_cost": 100, "icc": 0.1}, "budget=400 is too small.*costs 440"),
        ({"budget": -1}, "budget must be above 0"),
        ({"budget": 1e15}, "budget buys more"),
        ({"budget": None}, "either budget"),
        ({"effect": 0.2}, "either budget"),
        ({"budget": None, "effect": 1e-9}, "effect=1e-09 is too small"),
        ({"unit_cost": -1}, "unit_cost must be above 0"),
        ({"cluster_cost": -1}, "cluster_cost must be at least 0"),
        ({"modules": {"a": (-1, ["x0"])}}, "cost of module 'a' must be at least 0"),
        ({"costs": {"x0": -1}}, "cost of 'x0' must be at least 0"),
        ({"modules": {"a": (1, ["x00"])}}, "Module 'a' names 'x00'.*Did you mean 'x0'"),
        ({"costs": {"height": 1}}, "costs names 'height'"),
        ({"keep": "height"}, "keep names 'height'"),
        ({"modules": {"a": (1, ["y"])}}, "'y', which is not among the formula's covariates"),
        ({"modules": {"a": (1, [])}}, "Module 'a' has no columns"),
        ({"modules": {"a": 1}}, "must be a pair"),
        ({"modules": {"x0": (1, "x0")}, "costs": {"x0": 1}}, "priced twice"),
        ({"modules": None}, "Say what covariates cost"),
        ({"modules": {}}, "are empty"),
        ({"costs": [1, 2]}, "costs takes a mapping"),
        ({"cluster_cost": 100}, "needs icc"),
        ({"icc": 0.1}, "needs cluster_cost"),
        ({"cluster_cost": 100, "icc": 1}, "icc takes a number below 1"),
        ({"data": pilot(0, 5)}, "too few rows"),
        ({"data": pilot(0).assign(y=2.0)}, "'y' is constant"),
        ({"data": pilot(0).assign(x1=np.inf)}, "x1"),
        ({"formula": "y ~ . - 1"}, "intercept"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        plan(**options)
