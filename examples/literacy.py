"""Choosing baseline covariates for a literacy trial: subsets, shrinkage, and a budget.

The data are 200 children from the EMERGE trial in Kenya (Jakiela, Ozier, Fernald and Knauer).
Pamela Jakiela publishes them for teaching as ECON370-lab6-data.csv, at
https://github.com/pjakiela/ECON370. The prices below are made up.
"""

from pathlib import Path

import pandas as pd

import common
import sparsemetrics as spm

MODULES = {
    "roster": (0.5, ["age_months", "male", "hh_size"]),
    "mother": (1, ["mom_educ"]),
    "height": (3, ["haz"]),
    "receptive": (4, ["receptive"]),
    "expressive": (2, ["expressive"]),
    "motor": (5, ["fine_motor"]),
}
MODEL = "literacy ~ " + " + ".join(name for _, names in MODULES.values() for name in names)


def subsets(pilot: pd.DataFrame, out: Path | None) -> None:
    best = spm.best_subset(MODEL, pilot)
    print(
        best.inclusion().T.replace({True: "x", False: ""}), best.summary(), sep="\n\n", end="\n\n"
    )
    left, middle, right = common.panels(1, 3)
    best.plot("inclusion", ax=left)
    best.plot(ax=middle, criteria=["r2", "adjr2"])
    best.plot(ax=right)
    common.save(left, out, "subsets")


def shrinkage(pilot: pd.DataFrame, out: Path | None) -> None:
    ridges = {f"lambda {at:g}": spm.ridge(MODEL, pilot, at) for at in (0.01, 1, 100)}
    results = {"OLS": spm.ols(MODEL, pilot), **ridges, "tuned": spm.ridge(MODEL, pilot)}
    common.table(results, out, "ridge", digits=4, model_stats=["penalty", "N"])

    axes = common.panels(2, 3)
    for k, l1_ratio in enumerate((0, 1, 0.5)):
        fit = spm.elastic_net(MODEL, pilot, l1_ratio=l1_ratio)
        fit.plot("path", ax=axes[k], top=8)
        fit.plot("cv", ax=axes[k + 3])
    common.save(axes[0], out, "paths")


def planning(pilot: pd.DataFrame, out: Path | None) -> None:
    rules = spm.compare(MODEL, pilot, methods=["ols", "subset", "cv", "cv1se", "plugin"])
    plan = spm.plan_trial(MODEL, pilot, budget=50_000, unit_cost=20, modules=MODULES)
    print(rules.summary(), plan.summary(), sep="\n\n")
    axes = common.panels(2, 2)
    rules.plot(ax=axes[0])
    rules.plot("r2", ax=axes[1])
    plan.plot(ax=axes[2])
    plan.plot("modules", ax=axes[3])
    common.save(axes[0], out, "plan")


def main() -> None:
    arguments = common.parser(__doc__, "the EMERGE extract, as CSV").parse_args()
    pilot = pd.read_csv(arguments.data)
    for step in (subsets, shrinkage, planning):
        step(pilot, arguments.out)


if __name__ == "__main__":
    main()
