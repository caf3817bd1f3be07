"""Confidence sets that stay valid however weak the instruments are.

Each inverts a test of `effect = a`. The points where its verdict can change are roots of
polynomials in `a`, so the sets are exact, and may be empty, split or unbounded.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data.block import Floats
from ..selection.plugin import upper_quantile
from .errors import wald, whitener

#: With more instruments than this, the robust test is far from its size, and slow to invert.
MOST_ROBUST = 200


class ConfidenceSet(tuple[tuple[float, float], ...]):
    """Disjoint closed intervals in increasing order. `a in s` asks whether it covers a number."""

    method: str
    level: float

    @property
    def intervals(self) -> list[tuple[float, float]]:
        return list(self)

    @property
    def empty(self) -> bool:
        return not self

    @property
    def bounded(self) -> bool:
        return all(math.isfinite(end) for interval in self for end in interval)

    def __contains__(self, value: Any) -> bool:
        if isinstance(value, tuple):
            return super().__contains__(value)
        return any(low <= value <= high for low, high in self)

    def __repr__(self) -> str:
        from ..report.summary import figure

        pieces = " and ".join(
            f"[{figure(low)}, {figure(high)}]".replace("[-inf", "(-inf").replace("inf]", "inf)")
            for low, high in self
        )
        if self.empty:
            pieces = "empty: every effect is rejected, so the instruments may be invalid"
        elif self == ((-math.inf, math.inf),):
            pieces += ": unbounded, the data rule out no effect"
        elif len(self) > 1 or not self.bounded:
            pieces += ": " + " and ".join(
                ["split"] * (len(self) > 1) + ["unbounded"] * (not self.bounded)
            )
        return f"{100 * self.level:g}% {self.method} set: {pieces}"


class InvertedTest(ABC):
    """`term` below is the position of an endogenous regressor."""

    @property
    @abstractmethod
    def method(self) -> str: ...

    @abstractmethod
    def pvalue(self, value: float, term: int) -> float: ...

    @abstractmethod
    def boundaries(self, alpha: float, term: int) -> Floats:
        """Every value at which the p-value may cross `alpha`."""

    def confidence_set(self, level: float, term: int) -> ConfidenceSet:
        points = np.unique(self.boundaries(1 - level, term)).tolist()
        reach = max(map(abs, points), default=1.0) or 1.0
        intervals: list[tuple[float, float]] = []
        for low, high in zip([-math.inf, *points], [*points, math.inf], strict=True):
            probe = (max(low, -3 * reach) + min(high, 3 * reach)) / 2
            if not self.pvalue(probe, term) < 1 - level:
                joined = intervals and intervals[-1][1] == low
                intervals.append((intervals.pop()[0] if joined else low, high))
        result = ConfidenceSet(intervals)
        result.method, result.level = self.method, level
        return result


def _quadratic_roots(constant: Any, half_slope: Any, curvature: Any) -> Floats:
    """The real roots of each `constant - 2 half_slope a + curvature a^2`."""
    with np.errstate(divide="ignore", invalid="ignore"):
        far = half_slope + np.copysign(np.sqrt(half_slope**2 - constant * curvature), half_slope)
        roots = np.append(far / curvature, constant / far)
    return np.asarray(roots[np.isfinite(roots)])


@dataclass(frozen=True)
class AndersonRubin(InvertedTest):
    """The F test that the instruments do not predict `y - a d`.

    Other endogenous regressors take the values that make it smallest, which is valid under
    homoskedasticity (Guggenberger, Kleibergen, Mavroeidis and Chen 2012).
    """

    #: Orthonormal instruments by Y, and the error covariance of Y.
    moments: Floats
    classical: Floats
    #: The robust covariance of the moments, by Y, instrument, Y and instrument.
    robust: Floats | None
    dof: float

    @staticmethod
    def of(moments: Floats, classical: Floats, robust: Floats | None, dof: float) -> AndersonRubin:
        size, width = moments.shape
        usable = (
            robust is not None
            and width == 2
            and size <= MOST_ROBUST
            and whitener(robust[1, :, 1]) is not None
        )
        return AndersonRubin(moments.copy(), classical, robust if usable else None, min(dof, 1e10))

    @property
    def method(self) -> str:
        return f"{'homoskedastic' if self.robust is None else 'robust'} Anderson-Rubin"

    @property
    def _restrictions(self) -> int:
        return len(self.moments) - len(self.classical) + 2

    def statistic(self, value: float, term: int) -> float:
        directions = np.delete(np.eye(self.moments.shape[1]), term + 1, axis=1)
        directions[term + 1, 0] = -value
        moments = self.moments @ directions
        if self.robust is not None:
            covariance = np.einsum("a,aibj,b->ij", directions[:, 0], self.robust, directions[:, 0])
            return wald(moments[:, 0], covariance) / self._restrictions
        inverse = whitener(directions.T @ self.classical @ directions)
        if inverse is None:
            return math.nan
        return (
            float(np.linalg.svd(moments @ inverse.T, compute_uv=False)[-1] ** 2)
            / self._restrictions
        )

    def pvalue(self, value: float, term: int) -> float:
        from scipy.special import fdtrc

        return float(fdtrc(self._restrictions, self.dof, self.statistic(value, term)))

    def boundaries(self, alpha: float, term: int) -> Floats:
        from scipy.linalg import eigvals
        from scipy.special import fdtri

        critical = self._restrictions * float(fdtri(self._restrictions, self.dof, 1 - alpha))
        units = (
            np.sqrt(self.classical.diagonal() + np.sum(self.moments**2, axis=0) / len(self.moments))
            + 1e-150
        )
        moments, ratio = self.moments / units, units[0] / units[term + 1]
        if self.robust is None:
            form = moments.T @ moments - critical * self.classical / np.outer(units, units)
            own = np.array([0, term + 1])
            rest = np.delete(np.arange(len(form)), own)
            border = form[np.ix_(rest, own)]
            form = form[np.ix_(own, own)] - border.T @ np.linalg.solve(
                form[np.ix_(rest, rest)], border
            )
            return np.asarray(ratio * _quadratic_roots(form[0, 0], form[0, 1], form[1, 1]))
        # The statistic equals the critical value where this quadratic in `a` is singular.
        form = critical * self.robust / np.outer(units, units)[:, None, :, None]
        form -= np.einsum("ia,jb->aibj", moments, moments)
        zero, one = np.zeros_like(form[0, :, 0]), np.eye(len(moments))
        left = np.block([[zero, one], [-form[0, :, 0], form[0, :, 1] + form[1, :, 0]]])
        roots = eigvals(left, np.block([[one, zero], [zero, form[1, :, 1]]]))
        return np.asarray(
            ratio
            * roots[np.isfinite(roots) & (np.abs(roots.imag) <= 1e-7 * (1 + np.abs(roots)))].real
        )


@dataclass(frozen=True)
class SupScore(InvertedTest):
    """The test that no one instrument predicts `y - a d` (Belloni and others 2012)."""

    #: For each instrument that varies: its scores for y and d, then their second moments.
    moments: Floats
    #: How many instruments there were, and the slack above the normal quantile.
    count: int
    c: float

    @property
    def method(self) -> str:
        return "sup-score"

    def statistic(self, value: float) -> float:
        y, d, yy, yd, dd = self.moments
        variances = yy - 2 * value * yd + value**2 * dd
        ratios = np.divide(
            (y - value * d) ** 2, variances, out=np.zeros_like(y), where=variances > 0
        )
        return math.sqrt(ratios.max(initial=0))

    def pvalue(self, value: float, term: int) -> float:
        return min(1.0, self.count * math.erfc(self.statistic(value) / self.c / math.sqrt(2)))

    def boundaries(self, alpha: float, term: int) -> Floats:
        y, d, yy, yd, dd = self.moments
        critical = (self.c * upper_quantile(alpha / (2 * self.count))) ** 2
        return _quadratic_roots(y * y - critical * yy, y * d - critical * yd, d * d - critical * dd)
