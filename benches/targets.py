"""The workloads that have a speed target of their own. Prints a Markdown table."""

from __future__ import annotations

from functools import partial
from typing import Any

import datasets as data
from datasets import DIABETES, RIBOFLAVIN, SQUARE, TALL, TINY, simulated
from runner import FLOOR, Race, Timing, Workload, print_header, print_row, races

DESCENT = ("glmnet", "adelie")
EXACT = (*DESCENT, "lars")
LASSO = {"l1_ratio": 1.0, "family": "gaussian"}
THREE = "lwage ~ 1 | yob + sob | educ ~ C(qob)"
SELECTED = "yob^sob | educ ~ lasso(C(qob)*C(yob)*C(sob))"


def path(name: str, make: Any, share: float, target: float, peers: Any = DESCENT) -> Workload:
    return Workload(f"path: {name}", "path", make, peers, LASSO | {"share": share}, target=target)


def logit(name: str, make: Any, share: float) -> Workload:
    options = LASSO | {"share": share, "family": "binomial"}
    return Workload(f"logit path: {name}", "path", make, DESCENT, options)


def validation(name: str, make: Any, share: float, target: float) -> Workload:
    peers, options = ("glmnet", "sklearn"), LASSO | {"share": share}
    return Workload(f"10-fold CV: {name}", "validation", make, peers, options, target=target)


def other(name: str, kind: str, make: Any, peer: str, target: float, **options: Any) -> Workload:
    return Workload(name, kind, make, tuple(peer.split()), options, target=target)


def census(name: str, formula: str, peer: str, target: float, against: str = "") -> Workload:
    options = {"formula": formula, "peer_formula": against or formula}
    return other(f"AK91: {name}", "regression", data.census, peer, target, **options)


WORKLOADS = [
    path("tiny, 120 x 100", TINY, 1e-3, 6, EXACT),
    path("tall, 100,000 x 200", TALL, 1e-3, 2, ("numpy", *EXACT)),
    path("square, 2,000 x 1,000", SQUARE, 1e-3, 3, EXACT),
    path("wide, 500 x 20,000", partial(simulated, 500, 20_000, 0.2, 20), 1e-2, 4),
    path("sparse, 10,000 x 50,000", partial(data.scattered, 10_000, 50_000, 0.002, 100), 5e-2, 2),
    path("riboflavin", RIBOFLAVIN, 1e-2, 4, EXACT),
    path("diabetes64", DIABETES, 1e-3, 10, EXACT),
    logit("5,000 x 500", partial(simulated, 5000, 500, 0.3, 20, logit=True), 1e-2),
    logit("300 x 10,000", partial(simulated, 300, 10_000, 0.2, 10, logit=True), 5e-2),
    logit("caravan", partial(data.public, "caravan.csv.gz", "Purchase"), 1e-2),
    validation("tiny", TINY, 1e-3, 25),
    validation("tall", TALL, 1e-3, 40),
    validation("square", SQUARE, 1e-3, 8),
    validation("riboflavin", RIBOFLAVIN, 1e-2, 12),
    other("ridge, leave-one-out: tall", "ridge", TALL, "sklearn", 20),
    other("ridge, leave-one-out: square", "ridge", SQUARE, "sklearn", 8),
    other("best subset: diabetes64, 40 columns", "subsets", partial(DIABETES, 40), "leaps", 730),
    other("best subset: 1,000 x 40, weak effects", "subsets", data.weak_effects, "leaps", 730),
    other("best subset: diabetes64, 50 columns", "subsets", partial(DIABETES, 50), "", 0),
    other("best subset: diabetes64, all 64", "subsets", DIABETES, "", 0),
    other("best subset: diabetes64, BIC winner", "subsets", DIABETES, "", 0, all_sizes=False),
    other("stability selection: riboflavin", "stability", RIBOFLAVIN, "stabs", 20, q=20),
    *(
        other(
            f"double selection: {n:,} x {p}",
            "double_selection",
            partial(data.confounded, n, p),
            "hdmpy",
            target,
        )
        for n, p, target in ((5000, 500, 15), (100, 200, 100))
    ),
    other("trial plan: emerge, against a LassoCV per covariate", "plan", data.pilot, "sklearn", 1),
    census("OLS", "lwage ~ educ | yob + sob", "pyfixest fixest", 2),
    census("2SLS, 3 instruments", THREE, "pyfixest fixest", 2),
    census("2SLS, 30 instruments", "lwage ~ 1 | yob + sob | educ ~ C(qob):C(yob)", "fixest", 10),
    census("lasso IV, against 3 instruments", f"lwage ~ 1 | {SELECTED}", "pyfixest", 1, THREE),
    census("the same with a continuous control", f"lwage ~ x | {SELECTED}", "pyfixest", 0.1, THREE),
]


def cells(timing: Timing) -> list[str]:
    kkt = "" if timing.kkt is None else f"{timing.kkt:.0e}"
    return [timing.text, kkt, f"{timing.megabytes:.0f}"]


def row(race: Race) -> list[str]:
    (ours,), peer, target = race.ours, race.fastest, race.workload.target
    if peer is None:
        return [*cells(ours), "none", *[""] * 5]
    ratio = peer.seconds / ours.seconds
    goal, met = f"{target:g}x", ratio >= target
    if race.floor is not None:
        multiple = ours.seconds / race.floor.seconds
        goal, met = f"{FLOOR} of `X.T @ X` (at {multiple:.2f})", multiple <= FLOOR
    verdict = f"{goal}, {'met' if met else 'missed'}"
    return [*cells(ours), peer.name, *cells(peer), f"{ratio:,.1f}x", verdict]


if __name__ == "__main__":
    sides = ["Ours", "KKT", "MB", "Fastest peer", "Its time", "KKT", "MB"]
    print_header("Workload", *sides, "Ratio", "Target")
    for race in races(WORKLOADS, 1.5, kkt=True):
        print_row(race.workload.name, *row(race))
