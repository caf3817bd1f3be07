"""Plots of comparisons, plans and simulations."""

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
