"""Plots of comparisons, plans and simulations."""

import numpy as np
import pytest

import sparsemetrics as spm
from support.effects import close
from support.report import NAME, drawn, legend, regression, rows

NAMES = ["_a $1 $2", NAME, *(f"x{j}" for j in range(2, 8))]
PRICES = dict(zip(NAMES, [0.1, 1, 30, 1, 1, 1, 1, 1], strict=True))


def test_a_comparison():
    found = spm.compare(*regression(p=8, names=NAMES), ["ols", "cv1se", "plugin"], folds=3)
    ax = found.plot()
    names = [name.replace("\\$", "$") for name in rows(ax)]
    centres = [bar.get_center() for bar in ax.containers[0]]
    cells = {(found.methods[round(x)], names[round(y)]) for x, y in centres}
    assert cells == {(method, name) for method, names in found.selected.items() for name in names}
    assert ">_a $1 $2<" in drawn(ax)
    close([bar.get_width() for bar in found.plot("r2").patches], found.scores().r2_out)
    effects = [bar.get_width() for bar in found.plot("mde").patches]
    close(effects, [*found.scores().mde, found.unadjusted])


@pytest.mark.parametrize(("goal", "axis"), [({"budget": 20_000}, "mde"), ({"effect": 0.1}, "cost")])
def test_a_plan(goal, axis):
    X, y = regression(p=8, names=NAMES)
    plan = spm.plan_trial(X, y, unit_cost=10, costs=PRICES, resamples=5, folds=3, **goal)
    ax = plan.plot()
    close(ax.lines[0].get_xydata(), plan.frontier[["module_cost", axis]])
    close(ax.lines[-1].get_xydata(), [[1.1, getattr(plan, axis)]])
    assert legend(ax)[:3] == ["no module", r"+ _a \$1 \$2", f"+ {NAME}"]
    assert ">+ _a $1 $2<" in drawn(ax)
    ring = plan.plot("budgets").lines[-1]
    close(ring.get_xydata(), [[plan.budget or plan.cost, plan.mde]], 1e-3)
    widths = [bar.get_width() for bar in plan.plot("modules").patches]
    assert widths == sorted(plan.frequency, reverse=True)


def test_a_plan_without_resamples():
    plan = spm.plan_trial(*regression(p=4), budget=1e4, unit_cost=10, costs=1, resamples=0)
    with pytest.raises(ValueError, match="resamples above 0"):
        plan.plot("modules")


def fail(sample):
    raise ValueError("no")


def study(estimators, **options):
    return spm.simulate(lambda rng: 2 + rng.normal(size=25), estimators, 300, n_jobs=1, **options)


def histograms(ax):
    return [patch.get_data() for patch in ax.patches if not patch.get_fill()]


def test_sampling_distributions():
    estimators = {
        "_mean": lambda x: (x.mean(), 0.2),
        "wild": lambda x: 2 + 0.1 * (x[0] - 2) / (x[1] - 2),
        "broken": fail,
    }
    with pytest.warns(spm.SparsemetricsWarning, match="broken"):
        table = study(estimators, truth=2.0)
    ax = table.plot()
    (density, edges, _), (wild, _, _) = histograms(ax)[:2]
    assert np.sum(density * np.diff(edges)) == pytest.approx(1)
    centres = (edges[1:] + edges[:-1]) / 2
    assert np.average(centres, weights=density) == pytest.approx(2, abs=0.04)
    beyond = round(300 * (1 - np.sum(wild * np.diff(edges))))
    assert 0 < beyond < 60
    assert legend(ax) == ["_mean", f"wild ({beyond} off the scale)", "truth: 2"]
    assert "standard normal" in drawn(table.plot("t"))
    assert table.tidy().plot.hist(y="estimate").has_data()


def test_simulated_fits():
    rules = {"plugin": lambda draw: spm.lasso(draw.X, draw.y, "plugin")}
    table = spm.simulate(spm.designs.sparse_linear(100, 20), rules, 20, n_jobs=1)
    assert table.plot().get_xlabel() == "estimate of x0"
    assert "<svg" in drawn(table.plot(terms="x19"))
    assert table.plot("prediction_error").get_xlabel() == "prediction error"
    density, edges, _ = histograms(table.plot("n_selected"))[0]
    mean = table.drop_duplicates("replication").n_selected.mean()
    assert density @ (edges[1:] - 0.5) == pytest.approx(mean)
    with pytest.raises(ValueError, match="terms must be one of 'x0'"):
        table.plot(terms="y")
    with pytest.raises(ValueError, match="standard error"):
        table.plot("t")


def test_degenerate_simulations():
    assert "<svg" in drawn(study({"fixed": lambda x: 0.3}).plot())
    assert "truth: 0" in legend(study({"mean": np.mean}, truth=lambda x: x[0]).plot())
    with pytest.raises(ValueError, match="nothing to plot"):
        study({"mean": lambda x: np.nan}).plot()
