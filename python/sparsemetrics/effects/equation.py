"""The model that is left once selection is done, and what is redundant in it."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..algebra.basis import Basis
from ..algebra.within import Within
from ..data.block import Block, Floats, Indices, stack
from ..data.checks import listing
from .errors import Errors, Variance
from .estimate import Estimate

#: Residuals below this share of the outcome are the rounding of its last digits.
_ROUNDING = 1e-14


@dataclass(frozen=True)
class Equation:
    """The right-hand side, which several outcomes may share."""

    within: Within
    #: Exogenous regressors without inference, and with it.
    controls: Block
    targets: Block
    endogenous: Block
    instruments: Block
    #: Whether the call asked about everything, the intercept included, so that a redundant
    #: regressor is dropped with a note instead of refused.
    lenient: bool = False
    #: Coefficients that were spent on partialling before this equation.
    spent: int = 0

    @cached_property
    def columns(self) -> Block:
        return stack([self.controls, self.targets, self.instruments])

    @cached_property
    def basis(self) -> Basis:
        """Controls come first, so that it is a target which is found redundant, never its rival."""
        return Basis.of(self.within, self.columns)

    @property
    def exogenous(self) -> int:
        return self.controls.width + self.targets.width

    @cached_property
    def dropped(self) -> list[int]:
        """The positions of the columns that earlier ones explain."""
        return sorted(set(range(self.columns.width)).difference(self.basis.kept.tolist()))

    def check(self, errors: Errors) -> None:
        """Too few rows make every further column redundant, so they are the first suspect."""
        errors.free(len(self.basis.kept) + self.spent)
        for j in self.dropped:
            if self.controls.width <= j < self.exogenous and not self.lenient:
                raise ValueError(redundant(self.columns.names[j], self.why_dropped(j)))

    def why_dropped(self, column: int) -> str:
        return cause(self.basis.explanation(self.columns, column), self.within)

    def copy(self) -> Equation:
        """One that shares no memory with the user's arrays."""
        return self._with(self.within, lambda block: block.copy() if block.width else block)

    def take(self, rows: Indices) -> Equation:
        return self._with(self.within.take(rows), lambda block: block.take_rows(rows))

    def _with(self, within: Within, change: Callable[[Block], Block]) -> Equation:
        blocks = (self.controls, self.targets, self.endogenous, self.instruments)
        controls, targets, endogenous, instruments = map(change, blocks)
        return Equation(
            within, controls, targets, endogenous, instruments, self.lenient, self.spent
        )

    @property
    def target_names(self) -> list[str]:
        intercept = ["Intercept"] if self.lenient and self.within.lead else []
        return [*self.endogenous.names, *intercept, *self.targets.names]

    @cached_property
    def reported(self) -> Indices:
        """The basis vectors whose coefficients get inference."""
        basis = self.basis
        rows = np.arange(basis.count(self.controls.width), basis.count(self.exogenous))
        return np.append(0, rows) if self.lenient and self.within.lead else rows

    def report(
        self, slopes: Floats, exogenous: Floats, variance: Variance, dof: float, fit: Fit
    ) -> Estimate:
        """Names the coefficients of the endogenous regressors and of the basis's exogenous part.

        `variance` is that of the former, then of the `reported` ones among the latter.
        """
        basis, names, lead = self.basis, self.target_names, self.within.lead
        coef, covariance = np.concatenate([slopes, exogenous[self.reported]]), variance.matrix
        kept = basis.kept[: len(exogenous) - lead].tolist()
        labels = ["Intercept"] * lead + [self.columns.names[j] for j in kept]
        first = lead if self.lenient else 0
        last = basis.count(self.controls.width)
        controls = dict(zip(labels[first:last], exogenous[first:last].tolist(), strict=True))
        if len(coef) < len(names):
            offset = len(names) - self.exogenous
            places = [
                *range(len(names) - self.targets.width),
                *(offset + j for j in kept[last - lead :]),
            ]
            padded, filled = np.zeros(len(names)), np.full((len(names), len(names)), np.nan)
            padded[places], filled[np.ix_(places, places)] = coef, covariance
            coef, covariance = padded, filled
        notes = [*self.notes, *fit.notes]
        return Estimate(names, coef, covariance, dof, variance.label, controls, fit.r2, notes=notes)

    @cached_property
    def notes(self) -> list[str]:
        names, notes = self.columns.names, []
        groups = {
            "Dropped, with a coefficient of 0": [j for j in self.dropped if j < self.exogenous],
            "Dropped from the instruments": [j for j in self.dropped if j >= self.exogenous],
        }
        for lead, columns in groups.items():
            if columns:
                # Tracing a dependence takes a regression, so only the first few get one.
                traced = [f"{names[j]} ({self.why_dropped(j)})" for j in columns[:3]]
                notes.append(f"{lead}: {listing([*traced, *(names[j] for j in columns[3:])])}.")
        return notes


class Fit(NamedTuple):
    """Weighted mean squares of the residuals and of the outcome about its mean."""

    residual: float
    total: float

    @staticmethod
    def of(y: Floats, residuals: Floats, within: Within) -> Fit:
        """`residuals` are whitened. If they are only rounding error, their mean square is zero."""
        mean = float(np.einsum("i,i->", y, within.share)) if within.intercept else 0.0
        centred = y - mean
        total = float(np.einsum("i,i,i->", centred, centred, within.share))
        floor = _ROUNDING**2 * (total + mean * mean)
        residual = float(np.einsum("ij,ij->", residuals, residuals))
        return Fit(residual if residual > floor else 0.0, total if total > floor else 0.0)

    @property
    def r2(self) -> float:
        return 1 - self.residual / self.total if self.total else math.nan

    @property
    def notes(self) -> list[str]:
        if self.residual:
            return []
        state = "is fitted exactly" if self.total else "is constant, or the controls explain it"
        return [f"The outcome {state}, so its standard errors are zero and there are no tests."]


def cause(explanation: list[str], within: Within) -> str:
    """Why a column is redundant, given the columns that it is a combination of."""
    if explanation:
        return f"collinear with {listing(explanation, 4)}"
    if within.effects:
        return "absorbed by the fixed effects"
    return "constant" if within.intercept else "zero, or explained by the controls"


def redundant(name: str, why: str) -> str:
    return f"The effect of {name!r} is not identified: it is {why}."
