"""Coefficients with their covariance: what every estimator returns."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..data.block import Floats


@dataclass(frozen=True)
class Estimate:
    names: list[str]
    coef: Floats
    #: NaN in the row and column of a target that was dropped.
    covariance: Floats
    dof: float
    vcov: str
    #: The coefficients that get no inference.
    controls: dict[str, float] = field(default_factory=dict)
    r2: float = math.nan
    kappa: float = math.nan
    notes: list[str] = field(default_factory=list)

    @property
    def se(self) -> Floats:
        return np.sqrt(self.covariance.diagonal())

    @property
    def tstat(self) -> Floats:
        """NaN where the fit is exact, since there a coefficient of zero is rounding error."""
        se = self.se
        return self.coef / np.where(se > 0, se, np.nan)

    @property
    def pvalue(self) -> Floats:
        from scipy.special import stdtr

        return np.asarray(2 * stdtr(self.dof, -np.abs(self.tstat)))

    def critical(self, level: float) -> float:
        """How many standard errors an interval reaches to either side."""
        from scipy.special import stdtrit

        return float(stdtrit(min(self.dof, 1e15), (1 + level) / 2))

    @staticmethod
    def missing(names: list[str], vcov: str) -> Estimate:
        size = len(names)
        return Estimate(names, np.full(size, np.nan), np.full((size, size), np.nan), math.inf, vcov)


def median(estimates: Sequence[Estimate]) -> tuple[Estimate, int]:
    """The median over splits, whose variance counts their spread (Chernozhukov and others 2018).

    Also returns the position of the split nearest to it.
    """
    if len(estimates) == 1:
        return estimates[0], 0
    coefs = np.array([estimate.coef for estimate in estimates])
    coef = np.median(coefs, axis=0)
    spread = np.array([e.covariance + np.outer(e.coef - coef, e.coef - coef) for e in estimates])
    # Medians of covariances need not be positive definite, so the correlations are of their mean.
    mean, variances = spread.mean(axis=0), np.median(spread, axis=0).diagonal()
    scale = np.sqrt(variances / np.where(variances > 0, mean.diagonal(), 1))
    nearest = int(np.argmin(np.abs(coefs[:, 0] - coef[0])))
    return replace(estimates[nearest], coef=coef, covariance=mean * np.outer(scale, scale)), nearest
