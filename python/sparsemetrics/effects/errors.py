"""Standard errors: one sandwich for every estimator, with fixest's small-sample factors."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .. import _core
from ..algebra.absorbed import absorbed_leverage, absorbed_rank
from ..algebra.basis import Basis
from ..algebra.span import Span
from ..algebra.within import Within, dummies
from ..data.block import Floats, Indices
from ..data.checks import check_size, choice, flag, warn
from ..data.factor import Factor, cross

_KINDS = ("iid", "HC0", "HC1", "HC2", "HC3", "CRV1", "CRV3", "bekker")
_ALIASES = {"classical": "iid", "robust": "HC1", "hetero": "HC1", "cluster": "CRV1"}
#: With this many clusters or fewer, cluster-robust tests reject too often.
_FEW_CLUSTERS = 10


class Variance(NamedTuple):
    matrix: Floats
    #: What kind it is, as the summary words it.
    label: str


class Errors:
    """`slopes` below counts a model's coefficients apart from the intercept and fixed effects."""

    def __init__(
        self, within: Within, clusters: tuple[Factor, ...], vcov: str | None, small_sample: bool
    ) -> None:
        self.within, self.clusters = within, clusters
        self.small_sample = flag("small_sample", small_sample)
        self.by_default = vcov is None
        kind = (
            ("CRV1" if clusters else "HC1")
            if vcov is None
            else choice("vcov", vcov, (*_KINDS, *_ALIASES))
        )
        self.kind = _ALIASES.get(kind, kind)
        if self.kind.startswith("CRV") != bool(clusters):
            problem = (
                'ignores cluster=. Leave it out, or use "CRV1" or "CRV3"'
                if clusters
                else "needs cluster="
            )
            raise ValueError(f"vcov={vcov!r} {problem}.")
        if self.kind == "CRV3" and len(clusters) > 1:
            raise ValueError('vcov="CRV3" takes one dimension of clustering.')
        self.absorbed = within.lead + absorbed_rank(within)
        self.groups = min((cluster.count for cluster in clusters), default=0)
        if self.groups == 1:
            name = min(clusters, key=lambda cluster: cluster.count).name
            raise ValueError(
                f"There is only one cluster in {name}, and clustered errors need at least two."
            )

    def caution(self) -> list[str]:
        """Warns of few clusters, and returns the note."""
        if not 1 < self.groups <= _FEW_CLUSTERS:
            return []
        advice = "" if self.kind == "CRV3" else '; vcov="CRV3" is more cautious'
        return [
            warn(f"There are only {self.groups} clusters, so tests may reject too often{advice}.")
        ]

    def take(self, rows: Indices) -> Errors:
        clusters = tuple(cluster.take(rows) for cluster in self.clusters)
        return Errors(self.within.take(rows), clusters, self.kind, self.small_sample)

    @property
    def classical(self) -> bool:
        return self.kind in ("iid", "bekker")

    @property
    def label(self) -> str:
        by = " and ".join(
            f"{cluster.name} ({cluster.count:,} clusters)" for cluster in self.clusters
        )
        return f"{self.kind} by {by}" if by else {"bekker": "Bekker"}.get(self.kind, self.kind)

    def free(self, slopes: int) -> int:
        """The residual degrees of freedom, of which there must be some."""
        rows, used = self.within.rows, self.absorbed + slopes
        if rows <= used:
            raise ValueError(
                f"There are too few rows: {rows:,} rows for {used:,} coefficients leave none to "
                "estimate the errors. With many columns, select among them with lasso(...)."
            )
        return rows - used

    def dof(self, slopes: int) -> float:
        """The degrees of freedom of a t statistic."""
        free = self.free(slopes)
        return math.inf if not self.small_sample else self.groups - 1 if self.clusters else free

    def divisor(self, slopes: int) -> int:
        """What a residual sum of squares is divided by."""
        free = self.free(slopes)
        return free if self.small_sample else self.within.rows

    def meat(self, span: Span, u: Floats) -> Floats:
        """Robust to heteroskedasticity and to any clusters, without a factor. See `Span.meat`."""
        if not self.clusters:
            return span.meat(u)
        first, *others = (span.meat(u, cluster) for cluster in self.clusters)
        meat = first + others[0] - span.meat(u, self._pairs) if others else first
        if self.groups <= _FEW_CLUSTERS:
            # Scores that cancel within every cluster leave rounding error, which is no variance.
            void = np.abs(meat.diagonal()) <= 1e-18 * span.meat(u).diagonal()
            meat[void] = meat[:, void] = 0
        return meat

    def spread(self, scores: Floats) -> Floats:
        """For each row, the sum of `scores` over the rows that it may be correlated with."""
        if not self.clusters:
            return scores
        first, *others = (cluster.sums(scores)[cluster.codes] for cluster in self.clusters)
        return first + others[0] - self._pairs.sums(scores)[self._pairs.codes] if others else first

    def factor(self, slopes: int) -> float:
        """That of HC1, or with clusters, of CRV1."""
        rows, free = self.within.rows, self.free(slopes)
        if not self.small_sample or self.kind == "HC0":
            return 1.0
        if not self.clusters:
            return rows / free
        return self.groups / (self.groups - 1) * (rows - 1) / (rows - self._unnested_rank - slopes)

    def sandwich(
        self, influence: Span, residuals: Floats, slopes: int, hat: Callable[[], Span]
    ) -> Variance:
        """The robust covariance of estimates whose error is `influence' residuals`.

        `hat` gives an orthonormal basis of the fitted regressors, where leverage is needed.
        """
        if self.kind in ("HC2", "HC3"):
            room = 1 - absorbed_leverage(self.within) - hat().row_squares()
            # A row that is fitted exactly has no residual to scale up.
            room = np.where(room > 1e-10, room, np.inf)[:, None]
            scaled = residuals / (room if self.kind == "HC3" else np.sqrt(room))
            return Variance(influence.meat(scaled), self.label)
        factor, label = self.factor(slopes), self.label
        if self.kind == "CRV3":
            factor = (self.groups - 1) / self.groups if self.small_sample else 1.0
            residuals = self._left_out(hat(), residuals)
        meat = self.meat(influence, residuals)
        if len(self.clusters) > 1 and (negative := meat.diagonal() < 0).any():
            # Cutting a negative variance off at zero would claim certainty. Counting the overlap
            # of the two dimensions twice errs on the safe side instead.
            safe = meat + influence.meat(residuals, self._pairs)
            meat = np.where(np.equal.outer(negative, negative), np.where(negative, safe, meat), 0)
            label += ", or where that is negative, the sum of the one-way variances"
        if self.clusters and (void := meat.diagonal() == 0).any():
            meat[void] = meat[:, void] = np.nan
            label += ", undefined where a coefficient fits whole clusters exactly"
        return Variance(factor * meat, label)

    @cached_property
    def _pairs(self) -> Factor:
        return cross(self.clusters)

    @cached_property
    def _unnested(self) -> tuple[Factor, ...]:
        """The fixed effects that reach across clusters."""
        return tuple(e for e in self.within.effects if not any(map(e.nested_in, self.clusters)))

    @cached_property
    def _unnested_rank(self) -> int:
        if len(self._unnested) == len(self.within.effects):
            return self.absorbed
        return absorbed_rank(self.within.absorbing(self._unnested)) or 1

    def _left_out(self, hat: Span, residuals: Floats) -> Floats:
        """Each cluster's residuals from the fit without it."""
        spans = [hat]
        if self._unnested:
            nested = tuple(
                e for e in self.within.effects if all(e is not other for other in self._unnested)
            )
            spans.append(Basis.of(self.within.absorbing(nested), dummies(self._unnested)).span)
        check_size(
            "CRV3's regressors",
            len(residuals),
            sum(span.width for span in spans),
            'use vcov="CRV1"',
        )
        basis, codes = np.hstack([span.formed() for span in spans]), self.clusters[0].codes
        adjusted = residuals.copy()
        for rows in np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1]):
            directions, singular, _ = np.linalg.svd(basis[rows], full_matrices=False)
            room = 1 - singular**2
            gain = np.divide(singular**2, room, out=np.zeros_like(room), where=room > 1e-10)
            adjusted[rows] += directions @ (gain[:, None] * (directions.T @ residuals[rows]))
        return adjusted


def whitener(covariance: Floats) -> Floats | None:
    """`L^-1`, where `L L'` is the covariance, unless that is singular."""
    inverse, kept = _core.factor_gram(covariance, 1e-6 * np.sqrt(np.abs(covariance.diagonal())), 1)
    return inverse if len(kept) == len(covariance) else None


def wald(moments: Floats, covariance: Floats) -> float:
    """NaN if the covariance is singular, as it is with fewer clusters than moments."""
    inverse = whitener(covariance)
    return math.nan if inverse is None else float(np.sum((inverse @ moments) ** 2))
