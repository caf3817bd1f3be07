"""Settles q, the threshold and the bound, and counts selections over half-samples."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ... import _core
from ...data.block import Floats, Indices
from ...data.checks import check_size, choice, count, integer, listing, number, public, warn
from ...progress import progress
from ..engine import Fits, Grid, Task, as_lambdas
from ..folds import by_appearance, coarsest
from ..inputs import Options, fit_notes, load
from ..linear import Layout
from ..plugin import by_plugin
from ..rules import Plugin
from .bounds import ASSUMPTIONS, Bounds, rounded_up
from .result import StabilityFit

_THRESHOLD, _PFER = 0.75, 1.0
#: How many points the reported path has when half-samples stop at q.
_PATH_POINTS = 50


class _Plan(NamedTuple):
    q: int
    lambdas: Floats | None
    halves: int
    pairs: bool
    weakness: float
    units: NDArray[np.uint32]
    strata: Floats
    seed: int


@public
def stability_selection(
    X: Any,
    y: Any = None,
    pfer: float | None = None,
    threshold: float | None = None,
    q: int | None = None,
    assumption: str = "none",
    *,
    fwer: float | None = None,
    lambdas: Any = None,
    sampling: str = "pairs",
    n_subsamples: int = 100,
    weakness: float = 1.0,
    family: str = "gaussian",
    l1_ratio: float = 1.0,
    weights: Any = None,
    keep: Any = None,
    cluster: Any = None,
    standardize: bool = True,
    intercept: bool = True,
    data: Any = None,
    missing: str = "error",
    seed: int = 0,
    threads: int | None = None,
) -> StabilityFit:
    """Keep the columns that a lasso selects on most half-samples, with a bound on false ones.

    Any two of `pfer`, `threshold` and `q` give the third. Short of two, the threshold is 0.75,
    and then `pfer` is 1.

    pfer: the bound on the expected number of false selections.
    fwer: instead, a bound on the chance of any false selection.
    threshold: the share of half-samples in which a column must be selected.
    q: each half-sample selects the first q columns to enter its path.
    lambdas: instead, it selects at each of these, and a column's largest frequency counts.
    assumption: "none", or for sharper bounds with pairs, "unimodal" or "r-concave".
    sampling: "pairs" for both halves of each split, or "half" for independent half-samples.
    weakness: below 1, the randomised lasso: each penalty is divided by it half of the time.
    The other options are those of `elastic_net`.
    """
    options, assumption = Options.among(locals()), choice("assumption", assumption, ASSUMPTIONS)
    pairs = choice("sampling", sampling, ("pairs", "half")) == "pairs"
    halves = integer(
        "n_subsamples", n_subsamples, 2, 100_000 if assumption != "r-concave" else 2000
    )
    if pairs and halves % 2:
        raise ValueError(f'With sampling="pairs", n_subsamples must be even, not {halves}.')
    if assumption != "none" and not pairs:
        raise ValueError(f'assumption={assumption!r} holds only for sampling="pairs".')
    for first, second, both in (("pfer", "fwer", (pfer, fwer)), ("q", "lambdas", (q, lambdas))):
        if all(value is not None for value in both):
            raise ValueError(f"Give {first} or {second}, not both.")
    pfer = (
        number("fwer", fwer, 0, 1, strict=True)
        if fwer is not None
        else None
        if pfer is None
        else number("pfer", pfer, strict=True)
    )
    threshold = None if threshold is None else number("threshold", threshold, 1e-9, 1)
    weakness = number("weakness", weakness, 1e-3, 1)
    sample, task = load(X, y, options, number("l1_ratio", l1_ratio, 1e-3, 1))
    task.require_rows("Stability selection", "Pass (X, y).")
    units, strata = _units(task)

    with sample.explained():
        whole = task.path(Grid(count=1))
        offered = task.objective.factors > 0
        offered[whole.columns.constant] = False
        bounds = Bounds(max(int(offered.sum()), 1), halves // 2, assumption)
        grid = None if lambdas is None else Grid.at(np.unique(as_lambdas(lambdas))).given
        if q is not None:
            threshold = _settle(bounds, integer("q", q, 1, bounds.p), threshold, pfer)
        elif grid is None:
            threshold = threshold or _THRESHOLD
            q = bounds.largest_q(threshold, pfer or _PFER)
        plan = _Plan(q or 0, grid, halves, pairs, weakness, units, strata, task.seed)
        with task.separation(), progress("Half-samples") as watch:
            half, column, level = _core.half_samples(
                task.data, task.objective, plan, watch, task.within.threads
            )
        support, position = np.unique(column, return_inverse=True)
        sizes = np.bincount(
            np.unique(half * len(support) + position) // max(len(support), 1), minlength=halves
        )
        used = float(sizes.mean()) if q is None else q
        if q is None:
            threshold = _settle(bounds, used, threshold, pfer)
        assert threshold is not None
        levels, votes = _votes(grid, level, position, len(support), whole)
        notes = [*sample.notes, *fit_notes(task, whole, task.objective.l1_ratio)]
        kept = np.flatnonzero(task.objective.factors == 0)
        fit = StabilityFit(
            Layout.of(sample),
            threshold,
            used,
            bounds.at(used, threshold),
            assumption,
            sizes,
            levels,
            support,
            votes / halves,
            kept,
            notes,
        )
        if q is not None:
            notes += _held_back(task, fit, bounds, q)
    return fit


def _settle(bounds: Bounds, q: float, threshold: float | None, pfer: float | None) -> float:
    """The threshold that goes with q."""
    if threshold is None and pfer is not None:
        return bounds.least_threshold(q, pfer)
    threshold = threshold or _THRESHOLD
    if math.isinf(bounds.at(q, threshold)) or not bounds.meets(q, threshold, pfer or math.inf):
        raise ValueError(bounds.unattainable(q, threshold, pfer or math.inf))
    return threshold


def _units(task: Task) -> tuple[NDArray[np.uint32], Floats]:
    """The unit of each row, and the stratum of each unit, which for a logit is its class mix."""
    cluster = coarsest(task.clusters)
    units = np.arange(task.within.rows) if cluster is None else by_appearance(cluster).codes
    sizes = np.bincount(units)
    if len(sizes) < 4 and (len(sizes) < 2 or sizes.min() < 2):
        raise ValueError(
            f"The data have only {count(len(sizes), 'row' if cluster is None else 'cluster')}, "
            "too few for half-samples of at least two rows."
        )
    if not task.objective.logit:
        return units.astype(np.uint32), np.zeros(len(sizes))
    ones = int(task.y.sum())
    rare = np.bincount(units, task.y if 2 * ones <= len(units) else 1 - task.y) / sizes
    # One unit is left out if their number is odd, and it is of the most common kind.
    if np.count_nonzero(rare) < 2 or np.count_nonzero(rare < 1) < 2 + len(sizes) % 2:
        raise ValueError(
            f"The classes have {len(units) - ones:,} and {ones:,} rows"
            f"{'' if cluster is None else f' in {cluster.count:,} clusters'}, "
            "too few for both to be in every half-sample."
        )
    return units.astype(np.uint32), -rare


def _votes(
    grid: Floats | None, level: Floats, position: Indices, width: int, whole: Fits
) -> tuple[Floats, Floats]:
    """The penalties, and by penalty and column, how many half-samples select it."""
    levels = (
        grid
        if grid is not None
        else np.geomspace(level.max(), level.min(), _PATH_POINTS)
        if len(level)
        else whole.lambdas
    )
    check_size("The selection frequencies", len(levels), width, "use fewer lambdas")
    step = np.minimum(np.searchsorted(-levels, -level), len(levels) - 1)
    votes = (
        np.bincount(step * width + position, minlength=len(levels) * width)
        .reshape(len(levels), width)
        .astype(np.float64)
    )
    # Without given penalties, a column counts from where it enters.
    return levels, votes if grid is not None else votes.cumsum(axis=0)


def _held_back(task: Task, fit: StabilityFit, bounds: Bounds, q: int) -> list[str]:
    """Warns if more columns clear the plug-in lasso's noise level than q has room for."""
    factors = task.objective.factors
    if q >= bounds.p or task.within.rows - task.absorbed - len(fit.kept) < 2:
        return []
    clear = [
        j
        for j in by_plugin(task.changed(l1_ratio=1.0), Plugin()).fits.nonzero(0)[0].tolist()
        if factors[j] > 0
    ]
    stable = set(fit.selected)
    left_out = [task.x.names[j] for j in clear if task.x.names[j] not in stable]
    if len(clear) <= q or not left_out:
        return []
    enough = min(len(clear) + 1, bounds.p)
    bound = bounds.at(enough, fit.threshold)
    remedy = (
        f"pfer={rounded_up(bound):g}, which allows q={enough},"
        if math.isfinite(bound)
        else f'q={enough} with assumption="none"'
    )
    return [
        warn(
            f"q={q} holds the selection back: {len(clear)} columns stand clear of the noise, "
            f"and these were left out: {listing(left_out)}. {remedy} would make room for them."
        )
    ]
