"""Splits of the rows that keep clusters whole and classes balanced."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ..data.block import Floats
from ..data.checks import count
from ..data.factor import Factor

Assignment = NDArray[np.int32]


def coarsest(clusters: tuple[Factor, ...]) -> Factor | None:
    """Of two dimensions of clustering, splits and loadings respect the one with fewer clusters."""
    return min(clusters, key=lambda cluster: cluster.count, default=None)


def random_folds(
    rows: int,
    folds: int,
    repeats: int,
    seed: int,
    cluster: Factor | None,
    classes: Floats | None = None,
) -> list[Assignment]:
    """For each repeat, the fold of every row. Units are shuffled, sorted by class and dealt out."""
    units, noun = (rows, "row") if cluster is None else (cluster.count, "cluster")
    if units < max(folds, 3 if cluster is None else 2):
        remedy = f" Use at most {units} folds." if units > 2 else ""
        raise ValueError(
            f"The data have only {count(units, noun)}, too few for {max(folds, 2)} folds.{remedy}"
        )
    cluster = None if cluster is None else by_appearance(cluster)
    if classes is not None and cluster is not None:
        classes = cluster.sums(classes) / np.bincount(cluster.codes)
    rng, assignments = np.random.default_rng(seed), []
    for _ in range(repeats):
        order = rng.permutation(units)
        if classes is not None:
            order = order[np.argsort(classes[order], kind="stable")]
        assignment = np.empty(units, dtype=np.int32)
        assignment[order] = np.arange(units) % folds
        assignments.append(assignment if cluster is None else assignment[cluster.codes])
    return assignments


def by_appearance(cluster: Factor) -> Factor:
    """Clusters numbered as they first occur, so that no draw depends on their labels."""
    first = np.empty(cluster.count, dtype=np.intp)
    first[cluster.codes[::-1]] = np.arange(len(cluster.codes))[::-1]
    codes = np.argsort(np.argsort(first)).astype(np.int32)[cluster.codes]
    return Factor(cluster.name, codes, range(cluster.count))


def check_folds(
    assignment: Assignment, folds: int, classes: Floats | None, *, both_held_out: bool = False
) -> None:
    """Every training set needs two rows, and for a logit both classes."""
    sizes = np.bincount(assignment, minlength=folds)
    if folds < 2 or len(assignment) - sizes.max() < 2:
        raise ValueError(
            f"There are too few rows or folds: {len(assignment)} rows in {folds} folds leave a "
            "training set with fewer than two."
        )
    if classes is None:
        return
    ones = np.bincount(assignment, classes, folds)
    for counts in (ones, sizes - ones):
        if counts.max() == counts.sum() or (both_held_out and counts.min() == 0):
            need = (
                "AUC needs both in every fold" if both_held_out else "every training set needs both"
            )
            raise ValueError(
                f"The classes have {int((sizes - ones).sum()):,} and {int(ones.sum()):,} rows, "
                f"too few for these {folds} folds: {need}."
            )
