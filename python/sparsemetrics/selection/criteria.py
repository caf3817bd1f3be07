"""Information criteria, for paths and for subsets alike. `k` counts all coefficients."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..data.block import Floats

CRITERIA = ("aic", "aicc", "bic", "ebic", "cp", "adjr2", "auto")
LABELS = {
    "aic": "AIC",
    "aicc": "AICc",
    "bic": "BIC",
    "ebic": "EBIC",
    "cp": "Mallows' Cp",
    "adjr2": "adjusted R-squared",
}
#: A residual sum of squares below this share of the total is a perfect fit, and all such tie.
PERFECT = 1e-14


@dataclass(frozen=True)
class Criteria:
    n: int
    #: How many variables there are to choose among.
    p: int
    #: The sum of squares, or a logit's deviance, of the model with only the `base` coefficients.
    total: float
    base: int
    #: The error variance of the model with every variable, or NaN if that has none.
    variance: float = math.nan
    logit: bool = False

    @property
    def crowded(self) -> bool:
        """Whether p is so near n that models could approach a perfect fit by size alone."""
        return 2 * self.p > self.n - self.base + 1

    @property
    def cap(self) -> int:
        """The most variables that a criterion can be trusted with."""
        return max((self.n - self.base + 1) // 2, 1) if self.crowded else self.p

    def resolve(self, name: str) -> str:
        if self.logit and name in ("cp", "adjr2"):
            raise ValueError(
                f'{LABELS[name]} is for least squares. For a logit, use "aic" or "bic".'
            )
        if name == "cp" and math.isnan(self.variance):
            raise ValueError(
                "Mallows' Cp needs the error variance of the model with every variable, which has "
                'no residual here. Use "ebic" or cross-validation.'
            )
        return ("ebic" if self.crowded else "bic") if name == "auto" else name

    def value(self, name: str, rss: ArrayLike, k: ArrayLike) -> Floats:
        """The criterion as it is usually printed. For a logit, `rss` is the deviance."""
        size = np.asarray(k, dtype=np.float64)
        error = np.maximum(np.asarray(rss, dtype=np.float64), PERFECT * self.total + 1e-300)
        if name == "adjr2":
            return 1 - error * self._per_residual(size) * (self.n - self.base) / max(
                self.total, 1e-300
            )
        if name == "cp":
            return (
                error / max(self.variance, PERFECT * self.total / self.n, 1e-300)
                - self.n
                + 2 * size
            )
        return (error if self.logit else self.n * np.log(error / self.n)) + self.penalty(name, size)

    def loss(self, name: str, rss: ArrayLike, k: ArrayLike) -> Floats:
        """The criterion, turned so that smaller is better."""
        return -self.value(name, rss, k) if name == "adjr2" else self.value(name, rss, k)

    def penalty(self, name: str, k: Floats) -> Floats:
        if name == "aic":
            return 2 * k
        if name == "aicc":
            return 2 * k + 2 * k * (k + 1) * self._per_residual(k + 1)
        search = (
            0.0 if name == "bic" or self.p < 2 else max(2 * math.log(self.p) - math.log(self.n), 0)
        )
        return k * (math.log(self.n) + search)

    def _per_residual(self, k: Floats) -> Floats:
        shares = np.full(k.shape, np.inf)
        np.divide(1, self.n - k, out=shares, where=k < self.n)
        return shares
