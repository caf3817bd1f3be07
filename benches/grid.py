"""Every feature through every interface, over many shapes. Prints a Markdown table of ratios."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from statistics import geometric_mean
from typing import Any

import datasets as data
from runner import FLOOR, Workload, print_header, print_row, races

FORMS = ("C order", "F order", "float32", "sparse", "pandas", "polars", "formula", "scikit-learn")
DENSE = tuple(form for form in FORMS if form != "sparse")
#: Rows, columns, their correlation, and the last penalty as a share of the first.
SHAPES = [
    (50, 5, 0.3, 0.02),
    (800, 80, 0.9, 0.01),
    (1500, 1100, 0.0, 0.02),
    (22_000, 320, 0.6, 0.04),
    (2_000_000, 5, 0.2, 0.03),
    (220, 5000, 0.5, 0.05),
    (60, 200_000, 0.8, 0.15),
]
SMALL, MEDIUM, SQUARE, TALL, HUGE, WIDE, WIDEST = SHAPES
PEERS = {
    "path": ("glmnet", "adelie"),
    "fit": ("glmnet", "adelie", "sklearn"),
    "predict": ("glmnet", "sklearn"),
    "validation": ("glmnet", "sklearn"),
}


def dense(label: str, kind: str, shapes: Any, *peers: str, **options: Any) -> Iterator[Workload]:
    make = options.pop("make", data.simulated)
    logit = options.get("family") == "binomial"
    forms = DENSE[:-1] if kind in ("path", "stepwise") else DENSE
    for n, p, rho, share in shapes:
        settings = {"share": share, "l1_ratio": 1.0, "family": "gaussian"} | options
        tools = peers or PEERS[kind]
        if label == "path":
            tools = (*tools, "lars")
        if kind in ("path", "fit") and n > 10 * p and not logit:
            tools = (*tools, "numpy")
        if kind == "validation" and logit:
            tools = ("glmnet",)
        inputs = partial(make, n, p, rho, min(p, 20), logit=logit)
        yield Workload(f"{label}: {n:,} x {p:,}, rho {rho}", kind, inputs, tools, settings, forms)


def scattered(label: str, kind: str, *peers: str, **options: Any) -> Iterator[Workload]:
    options = {"share": 0.1, "l1_ratio": 1.0, "family": "gaussian"} | options
    logit, adapter = options["family"] == "binomial", () if kind == "path" else ("scikit-learn",)
    peers = peers or PEERS[kind]
    for n, p, fill in ((18_000, 7000, 0.005), (6000, 350, 0.15)):
        inputs = partial(data.scattered, n, p, fill, 45, logit=logit)
        name = f"{label}: sparse {n:,} x {p:,}, {fill:.1%} filled"
        yield Workload(name, kind, inputs, peers, options, ("sparse", *adapter))
    name, make = "60,000 rows, 840 dummies", partial(data.dummies, 60_000, 7, 120)
    forms = ("sparse", "pandas", "formula", *adapter)
    yield Workload(f"{label}: {name}", kind, partial(make, logit=logit), peers, options, forms)


def regressions() -> Iterator[Workload]:
    for n, controls in ((500, 6), (80_000, 12), (900_000, 4)):
        x = " + ".join(f"x{j}" for j in range(controls))
        models: dict[str, tuple[str, dict[str, Any]]] = {
            "OLS": (f"y ~ d + {x}", {}),
            "OLS, clustered, fixed effects": (f"y ~ d + {x} | unit + time", {"cluster": "unit"}),
            "2SLS with summary": (f"y ~ {x} + C(time) | d ~ z0 + z1 + z2", {"summary": True}),
        }
        for label, (formula, more) in models.items():
            name, make = f"{label}: {n:,} x {controls}", partial(data.panel, n, controls)
            options = {"formula": formula, "peer_formula": formula} | more
            peers = ("fixest", "pyfixest")
            yield Workload(name, "regression", make, peers, options, ("polars", "formula"))


def double_selections() -> Iterator[Workload]:
    for n, p in ((120, 20), (300, 1200), (250_000, 18)):
        name, make = f"double selection: {n:,} x {p:,}", partial(data.confounded, n, p)
        yield Workload(name, "double_selection", make, ("hdmpy",), {}, DENSE[:-1])


WORKLOADS = [
    *dense("one fit", "fit", SHAPES),
    *scattered("one fit", "fit"),
    *dense("one fit, weights", "fit", [MEDIUM, TALL, WIDE], make=data.weighted),
    *dense("one elastic net", "fit", [MEDIUM, SQUARE, WIDE], l1_ratio=0.3),
    *dense("one ridge", "fit", [SMALL, SQUARE, TALL, WIDE], "sklearn", l1_ratio=0.0),
    *scattered("one ridge", "fit", "sklearn", l1_ratio=0.0),
    *dense("one logit", "fit", SHAPES, family="binomial"),
    *scattered("one logit", "fit", family="binomial"),
    *dense("predict", "predict", [SMALL, TALL, HUGE, WIDE]),
    *scattered("predict", "predict"),
    *dense("path", "path", SHAPES),
    *scattered("path", "path"),
    *dense("elastic net path", "path", [MEDIUM, SQUARE, WIDE], l1_ratio=0.3),
    *dense("logit path", "path", [SMALL, MEDIUM, SQUARE, TALL, WIDE], family="binomial"),
    *scattered("logit path", "path", family="binomial"),
    *dense("CV", "validation", [SMALL, MEDIUM, TALL, WIDE]),
    *scattered("CV", "validation", "glmnet"),
    *dense("logit CV", "validation", [MEDIUM, WIDE], family="binomial"),
    *dense("ridge, leave-one-out", "ridge", [SMALL, MEDIUM, WIDE], "sklearn"),
    *dense("plug-in lasso", "plugin", [SMALL, MEDIUM, TALL], "hdmpy"),
    *dense("best subset", "subsets", [SMALL, (350, 24, 0.6, 1), (200_000, 9, 0.1, 1)], "leaps"),
    *dense("forward selection", "stepwise", [MEDIUM, SQUARE, TALL], "leaps", size=20),
    *dense("stability selection", "stability", [MEDIUM, SQUARE, WIDE], "stabs", q=10),
    *double_selections(),
    *regressions(),
]


def main() -> None:
    print_header("Workload", "Fastest peer", "Its time", *FORMS)
    ratios, bare, marks = [], [], []
    for race in races(WORKLOADS, 0.3, kkt=False):
        assert race.fastest is not None
        cells = dict.fromkeys(FORMS, "")
        for ours in race.ours:
            bare.append(race.fastest.seconds / ours.seconds)
            ratios.append(ratio := (race.fastest.seconds + ours.unpacking) / ours.seconds)
            floored = race.floor is not None and ours.seconds <= FLOOR * race.floor.seconds
            marks.append("" if ratio >= 2 else "†" if floored else "‡")
            cells[ours.name] = f"{ratio:,.{int(ratio < 9.95)}f}{marks[-1]}"
        print_row(race.workload.name, race.fastest.name, race.fastest.text, *cells.values())
    print(
        f"\nOver {len(ratios)} cells the geometric mean is {geometric_mean(ratios):.1f}x. "
        f"{marks.count('‡')} are below 2x and above the floor,\nand {sum(r < 1 for r in ratios)} "
        f"are below 1x. If the peers paid nothing to unpack a frame, the mean would be\n"
        f"{geometric_mean(bare):.1f}x, with {sum(r < 1 for r in bare)} cells below 1x."
    )


if __name__ == "__main__":
    main()
