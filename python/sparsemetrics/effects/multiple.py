"""Inference on several targets at once.

Normal multipliers on the scores give exactly a normal vector with the estimates' correlations, so
the multiplier bootstrap draws from that and needs no rows.
"""

from __future__ import annotations

import math

import numpy as np

from ..data.block import Floats
from ..data.checks import check_size, integer


def null_draws(covariance: Floats, dof: float, draws: int, seed: int) -> Floats:
    """Draws by targets of the absolute t statistics when no target has an effect."""
    check_size(
        "The bootstrap's draws",
        integer("draws", draws, 100),
        len(covariance),
        "use fewer draws or targets",
    )
    scale = np.sqrt(covariance.diagonal())
    values, vectors = np.linalg.eigh(covariance / np.outer(scale, scale))
    # The symmetric root does not depend on the signs or the order of the eigenvectors.
    root = (vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T
    rng = np.random.default_rng(integer("seed", seed))
    statistics = np.abs(rng.standard_normal((draws, len(root))) @ root)
    if not math.isinf(dof):
        statistics /= np.sqrt(rng.chisquare(dof, (draws, 1)) / dof)
    return np.asarray(statistics)


def step_down(statistics: Floats, draws: Floats) -> Floats:
    """Romano and Wolf's (2005) adjusted p-values."""
    order = np.argsort(np.abs(statistics), kind="stable")
    # Each statistic is set against the largest draw among itself and all that are smaller.
    exceeded = np.sum(
        np.maximum.accumulate(draws[:, order], axis=1) >= np.abs(statistics[order]), axis=0
    )
    adjusted = np.empty(len(order))
    adjusted[order[::-1]] = np.maximum.accumulate((exceeded[::-1] + 1) / (len(draws) + 1))
    return adjusted
