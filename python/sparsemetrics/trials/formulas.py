"""`mde` and its two inverses."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ..data.block import Floats
from ..data.checks import integer, listing, public
from .design import SLACK, Design, figures

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

#: No sample is searched for past this size.
_LARGEST = 2**50
_OPTIONAL = ("n", "clusters", "cluster_size", "icc", "r2_between", "r2_within")


@public
def mde(
    n: ArrayLike | None = None,
    *,
    r2: ArrayLike = 0.0,
    clusters: ArrayLike | None = None,
    cluster_size: ArrayLike | None = None,
    icc: ArrayLike | None = None,
    r2_between: ArrayLike | None = None,
    r2_within: ArrayLike | None = None,
    covariates: ArrayLike = 0,
    treated: ArrayLike = 0.5,
    attrition: ArrayLike = 0.0,
    take_up: ArrayLike = 1.0,
    alpha: ArrayLike = 0.05,
    power: ArrayLike = 0.8,
    sides: int = 2,
    sd: ArrayLike = 1.0,
) -> Any:
    """The smallest effect that a two-arm trial detects. Numbers give a float; arrays broadcast.

    n: how many people are enrolled, in both arms together.
    r2: the share of the outcome's variance that covariates explain, out of sample.
    clusters, cluster_size, icc: to randomise clusters, give the intracluster correlation and any
        two of these and `n`.
    r2_between, r2_within: the shares explained between and within clusters. Each defaults to `r2`.
    covariates: how many cost a degree of freedom: all, or with clusters, those of cluster level.
    treated: the share that is assigned to treatment.
    attrition: the share of people who are lost, at random, before the outcome is measured.
    take_up: the share who take the treatment if assigned to it, less the share who do if not.
        The effect is then that on the people whom assignment moves.
    alpha, power, sides: the test's size, its power, and whether it has 1 or 2 sides.
    sd: the outcome's standard deviation. By default the effect is in standard deviations.
    """
    design, given = _read(locals())
    return _plain(design.mde(*trial_size(design, given)))


@public
def power(
    effect: ArrayLike,
    n: ArrayLike | None = None,
    *,
    r2: ArrayLike = 0.0,
    clusters: ArrayLike | None = None,
    cluster_size: ArrayLike | None = None,
    icc: ArrayLike | None = None,
    r2_between: ArrayLike | None = None,
    r2_within: ArrayLike | None = None,
    covariates: ArrayLike = 0,
    treated: ArrayLike = 0.5,
    attrition: ArrayLike = 0.0,
    take_up: ArrayLike = 1.0,
    alpha: ArrayLike = 0.05,
    sides: int = 2,
    sd: ArrayLike = 1.0,
) -> Any:
    """The chance that a trial finds `effect` significant, with its true sign. See `mde`."""
    design, given = _read(locals())
    return _plain(design.chance(given["effect"], *trial_size(design, given)))


@public
def sample_size(
    effect: ArrayLike,
    *,
    r2: ArrayLike = 0.0,
    clusters: ArrayLike | None = None,
    cluster_size: ArrayLike | None = None,
    icc: ArrayLike | None = None,
    r2_between: ArrayLike | None = None,
    r2_within: ArrayLike | None = None,
    covariates: ArrayLike = 0,
    treated: ArrayLike = 0.5,
    attrition: ArrayLike = 0.0,
    take_up: ArrayLike = 1.0,
    alpha: ArrayLike = 0.05,
    power: ArrayLike = 0.8,
    sides: int = 2,
    sd: ArrayLike = 1.0,
) -> Any:
    """The fewest people to enrol, in both arms together, to detect `effect`. See `mde`.

    Given `cluster_size` it is the fewest clusters, and given `clusters` their smallest size.
    """
    design, given = _read(locals())
    target = np.abs(given["effect"]) * (1 + SLACK)
    if design.icc is not None and (clusters is None) == (cluster_size is None):
        raise ValueError("Give one of clusters and cluster_size, and sample_size finds the other.")
    if clusters is None:
        size = given.get("cluster_size", 1)
        if np.any(design.mde(_LARGEST, size) > target):
            raise ValueError("effect is zero, or too near it for any sample to detect.")
        return _plain(_least(lambda units: design.mde(units, size) <= target))
    units = given["clusters"]
    _require_df(design, units)
    floor, target = np.broadcast_arrays(design.mde(units, _LARGEST), target)
    if (short := floor > target).any():
        raise ValueError(
            f"There are too few clusters for effect={target[short].flat[0]:g}: however large they "
            f"are, they detect no less than {floor[short].flat[0]:.4g}. Raise clusters."
        )
    return _plain(_least(lambda size: design.mde(units, size) <= target))


def trial_size(design: Design, given: Mapping[str, Any]) -> tuple[Any, Any]:
    """How many units are randomised, and how many people each holds."""
    n, clusters, size = (given.get(name) for name in ("n", "clusters", "cluster_size"))
    if design.icc is None:
        if n is None:
            raise ValueError("Give n, or for a cluster trial, clusters, cluster_size and icc.")
        clusters, size = n, 1
    elif sum(value is None for value in (n, clusters, size)) != 1:
        raise ValueError("With icc, give exactly two of n, clusters and cluster_size.")
    elif clusters is None:
        clusters = given["n"] / size
    elif size is None:
        size = given["n"] / clusters
        if np.any(size < 1):
            raise ValueError(
                "n counts the people in all clusters, so it must be at least clusters."
            )
    _require_df(design, clusters)
    return clusters, size


def _require_df(design: Design, units: Any) -> None:
    if not np.all(design.testable(units)):
        name = "n, after attrition," if design.icc is None else "clusters"
        raise ValueError(
            f"{name} must be at least 3 more than covariates, to leave a degree of freedom."
        )


def _read(arguments: Mapping[str, Any]) -> tuple[Design, dict[str, Floats]]:
    given = {
        name: figures(name, value)
        for name, value in arguments.items()
        if name != "sides" and not (value is None and name in _OPTIONAL)
    }
    try:
        np.broadcast_shapes(*(values.shape for values in given.values()))
    except ValueError:
        shapes = listing(f"{name} {values.shape}" for name, values in given.items() if values.ndim)
        raise ValueError(
            f"These shapes do not broadcast: {shapes}. For a grid, make one a column: x[:, None]."
        ) from None
    if "icc" not in given and (named := [name for name in _OPTIONAL[1:] if name in given]):
        raise ValueError(
            f"{named[0]} is for a cluster trial, which needs icc, the intracluster correlation."
        )
    fields: dict[str, Any] = {"r2_between": given["r2"], "r2_within": given["r2"]}
    fields |= {name: given[name] for name in Design._fields if name in given}
    design = Design(**fields, sides=integer("sides", arguments["sides"], 1, 2))
    if "power" in given:
        design.require_power()
    return design, given


def _least(enough: Callable[[Any], Any]) -> Any:
    """By bisection, the least positive whole number that is enough, given that `_LARGEST` is."""
    low, high = np.int64(0), np.int64(_LARGEST)
    while np.any(high - low > 1):
        middle = (low + high + 1) // 2
        met = enough(middle)
        low, high = np.where(met, low, middle), np.where(met, middle, high)  # type: ignore[assignment]
    return high


def _plain(values: Any) -> Any:
    return values if np.ndim(values) else values.item()
