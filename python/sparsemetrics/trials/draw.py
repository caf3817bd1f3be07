"""What the plots of a comparison and of a plan show. `report` does the drawing."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..data.checks import choice
from ..report import points, studies
from ..report.summary import leading, limit, roll, shorten, titled
from .wording import describe_scale

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .comparison import Comparison
    from .plan import TrialPlan


def comparison(found: Comparison, kind: str | None, ax: Axes | None, top: int | None) -> Axes:
    kind = choice("kind", "inclusion" if kind is None else kind, ("inclusion", "r2", "mde"))
    outcome, scores, rows = shorten(found.outcome, 32), found.scores(), limit(top, 30)
    if kind == "r2":
        title, fit = f"Prediction of {outcome}", scores["r2_out"].to_numpy()
        return points.bars(ax, title, "R-squared out of sample", found.methods, fit)
    if kind == "mde":
        effects = np.append(scores["mde"], found.unadjusted)
        label = f"detectable effect, in {describe_scale(found._design)}"
        return points.bars(ax, f"A trial of {outcome}", label, [*found.methods, "none"], effects)
    included = found.inclusion().to_numpy(bool).T
    votes = included.sum(axis=1)
    shown = np.argsort(-votes, kind="stable")[: min(rows, np.count_nonzero(votes))]
    title = titled(f"Selections for {outcome}", len(shown), len(votes), "columns")
    names = [found.variables[j] for j in shown.tolist()]
    heads = [f"{method} ({size:,})" for method, size in scores["size"].items()]
    ax = points.grid(ax, title, names, heads, included[shown])
    ax.set_xlabel("method (number selected)")
    return ax


def plan(found: TrialPlan, kind: str | None, ax: Axes | None, top: int | None) -> Axes:
    kind = choice("kind", "frontier" if kind is None else kind, ("frontier", "budgets", "modules"))
    title, rows = f"A trial of {shorten(found.outcome, 32)}", limit(top, 30)
    effect = f"detectable effect, in {describe_scale(found._chosen.design)}"
    if kind == "modules":
        if not found.resamples:
            raise ValueError('kind="modules" needs a plan with resamples above 0.')
        modules = found.tidy().sort_values("frequency", ascending=False, kind="stable")
        shown = modules.iloc[leading(modules["chosen"].to_numpy(float), rows)]
        title = titled(title, len(shown), len(modules), "modules")
        label = "share of resamples that choose the module (blue: in the plan)"
        shares, chosen = shown["frequency"].to_numpy(), shown["chosen"].to_numpy()
        return points.bars(ax, title, label, shown["module"].tolist(), shares, chosen)
    if kind == "budgets":
        budgets, mde = found.budgets[["budget", "mde"]].to_numpy().T
        own = int(np.abs(budgets - (found.budget or found.cost)).argmin())
        return studies.frontier(ax, title, ("budget", effect), (budgets, mde), own)

    line, everything = found.frontier, found.alternatives.iloc[-1]
    goal, label = ("cost", "cost of the trial") if found.budget is None else ("mde", effect)
    surveys: list[list[str]] = line["modules"].tolist()
    beside = (everything["module_cost"], everything[goal], "every module")
    return studies.frontier(
        ax,
        title,
        ("cost of the modules, for one person", label),
        (line["module_cost"].to_numpy(), line[goal].to_numpy()),
        int(line["chosen"].to_numpy().argmax()),
        [_change(*pair) for pair in zip([[], *surveys], surveys, strict=False)],
        None if everything["modules"] in surveys else beside,
    )


def _change(before: list[str], after: list[str]) -> str:
    """How a survey differs from the next cheaper one."""
    added = [f"+ {shorten(name, 26)}" for name in after if name not in before]
    dropped = [f"\N{MINUS SIGN} {shorten(name, 26)}" for name in before if name not in after]
    return roll([*added, *dropped], 32) or "no module"
