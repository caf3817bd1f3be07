"""The model that is left once selection is done, and its least-squares estimate."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..algebra.basis import Basis
from ..algebra.within import Within
from ..data.block import Block, Floats, Indices, stack
from ..data.checks import listing
from .errors import Errors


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
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.coef / self.se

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
        basis, first = Basis.of(self.within, self.columns), self.controls.width
        lost = [j for j in self.dropped(basis) if first <= j < self.exogenous]
        if lost and not self.lenient:
            raise ValueError(
                redundant(
                    self.columns.names[lost[0]],
                    basis.explanation(self.columns, lost[0]),
                    self.within,
                )
            )
        return basis

    @property
    def exogenous(self) -> int:
        return self.controls.width + self.targets.width

    def dropped(self, basis: Basis) -> list[int]:
        if len(basis.kept) == self.columns.width:
            return []
        return [int(j) for j in np.setdiff1d(np.arange(self.columns.width), basis.kept)]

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
        self, slopes: Floats, exogenous: Floats, covariance: Floats, dof: float, vcov: str
    ) -> Estimate:
        """Names the coefficients of the endogenous regressors and of the basis's exogenous part.

        `covariance` is that of the former, then of the `reported` ones among the latter.
        """
        basis, names, lead = self.basis, self.target_names, self.within.lead
        coef = np.concatenate([slopes, exogenous[self.reported]])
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
        return Estimate(names, coef, covariance, dof, vcov, controls, notes=self.notes)

    @cached_property
    def notes(self) -> list[str]:
        dropped, notes = self.dropped(self.basis), []
        groups = {
            "Dropped, with a coefficient of 0": [j for j in dropped if j < self.exogenous],
            "Dropped from the instruments": [j for j in dropped if j >= self.exogenous],
        }
        for lead, columns in groups.items():
            # Tracing a dependence takes a regression, so only the first few get one.
            traced = [
                f"{self.columns.names[j]} ({cause(self.basis.explanation(self.columns, j), self.within)})"
                for j in columns[:3]
            ]
            notes += (
                [f"{lead}: {listing([*traced, *(self.columns.names[j] for j in columns[3:])])}."]
                if columns
                else []
            )
        return notes


def cause(explanation: list[str], within: Within) -> str:
    if explanation:
        return f"collinear with {listing(explanation, 4)}"
    return "absorbed by the fixed effects" if within.effects else "constant"


def redundant(name: str, explanation: list[str], within: Within) -> str:
    return f"The effect of {name!r} is not identified: it is {cause(explanation, within)}."


def least_squares(equation: Equation, y: Floats, errors: Errors) -> Estimate:
    basis = equation.basis
    slopes = len(basis.kept) + equation.spent
    dof = errors.dof(slopes)
    coords, residuals = basis.split(y[:, None])
    rows, rss = basis.to_coef[equation.reported], sum_of_squares(residuals)
    if errors.classical:
        covariance = rows @ rows.T * (rss / errors.divisor(slopes))
    else:
        covariance = errors.sandwich(
            basis.span.times(rows.T), residuals, slopes, lambda: basis.span
        )
    estimate = equation.report(
        np.empty(0), basis.to_coef @ coords[:, 0], covariance, dof, errors.label
    )
    return with_fit(estimate, equation, y, rss)


def sum_of_squares(values: Floats) -> float:
    return float(np.einsum("ij,ij->", values, values))


def with_fit(estimate: Estimate, equation: Equation, y: Floats, rss: float) -> Estimate:
    """Adds the R-squared, which counts what the fixed effects explain."""
    share = equation.within.share
    centred = y - np.einsum("i,i->", y, share) if equation.within.intercept else y
    total = float(np.einsum("i,i,i->", centred, centred, share))
    return Estimate(**vars(estimate) | {"r2": 1 - rss / total if total else math.nan})
