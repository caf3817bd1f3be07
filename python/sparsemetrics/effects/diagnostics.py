"""How strong the instruments are, and whether they agree."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .. import _core
from ..algebra.span import Span
from ..data.block import Floats
from .errors import wald, whitener
from .estimators import efficient_step
from .system import System, solve
from .weak import MOST_ROBUST, AndersonRubin

#: Staiger and Stock's rule of thumb, used where several endogenous regressors leave no better one.
_WEAK_CONDITIONAL_F = 10.0


class Strength(NamedTuple):
    """The first stage of one endogenous regressor."""

    f: float
    robust_f: float
    #: Montiel Olea and Pflueger's (2013).
    effective_f: float
    #: Sanderson and Windmeijer's (2016), given the other endogenous regressors.
    conditional_f: float
    partial_r2: float
    #: Below this, the effective F, or for several regressors the conditional F, is weak.
    threshold: float


class Test(NamedTuple):
    statistic: float
    dof: int
    pvalue: float

    @staticmethod
    def chi_squared(statistic: float, dof: int) -> Test:
        from scipy.special import chdtrc

        return Test(statistic, dof, float(chdtrc(dof, statistic)))


@dataclass(frozen=True)
class Diagnostics:
    strengths: list[Strength]
    weak: bool
    instruments: list[str]
    #: Instruments by the outcome and each endogenous regressor.
    coef: Floats
    se: Floats
    #: None if the model is exactly identified.
    sargan: Test | None
    hansen: Test | None
    anderson_rubin: AndersonRubin


def diagnose(system: System) -> Diagnostics:
    errors, width, robust = system.errors, system.order + 1, _robust_covariance(system)
    classical = system.unexplained / errors.divisor(system.first_slopes)
    strengths = [_strength(system, j, robust, classical) for j in range(1, width)]
    judged = [s.effective_f if system.order == 1 else s.conditional_f for s in strengths]

    to_coef = system.basis.to_coef[system.split :, system.split :]
    if errors.classical:
        variances = np.outer(np.sum(to_coef**2, axis=1), classical.diagonal())
    else:
        threads = errors.within.threads
        halves = (_core.product(to_coef, robust[j, :, j], threads) for j in range(width))
        variances = np.column_stack([np.einsum("ij,ij->i", half, to_coef) for half in halves])
    return Diagnostics(
        strengths,
        not all(f >= s.threshold for f, s in zip(judged, strengths, strict=True)),
        system.instrument_names,
        to_coef @ system.on_instruments,
        np.sqrt(np.maximum(variances, 0)),
        *_overidentification(system),
        AndersonRubin.of(
            system.on_instruments,
            classical,
            None if errors.classical else robust,
            errors.dof(system.first_slopes),
        ),
    )


def _robust_covariance(system: System) -> Floats:
    """Of the instruments' moments, by Y, instrument, Y and instrument."""
    errors, size, width = system.errors, system.size, system.order + 1
    robust = np.zeros((width, size, width, size))
    # Only the robust Anderson-Rubin test reads covariances between the outcome and the rest.
    for part in [slice(None)] if size <= MOST_ROBUST else [slice(1), slice(1, None)]:
        block = robust[part, :, part]
        meat = errors.meat(system.instruments, system.residuals[:, part])
        np.multiply(meat.reshape(block.shape), errors.factor(system.first_slopes), out=block)
    return robust


def _strength(system: System, j: int, robust: Floats, classical: Floats) -> Strength:
    moments, covariance = system.on_instruments[:, j], robust[j, :, j]
    explained, size = float(system.explained[j, j]), system.size
    # What is left of this regressor after 2SLS on the others, as a combination of Y.
    others = [k for k in range(1, system.order + 1) if k != j]
    contrast = np.eye(system.order + 1)[j]
    contrast[others] = -solve(
        system.explained[np.ix_(others, others)], system.explained[others][:, [j]]
    )[:, 0]
    left, robust_wald = system.on_instruments @ contrast, wald(moments, covariance)
    if system.errors.classical:
        conditional = float(left @ left / (contrast @ classical @ contrast))
    else:
        conditional = (
            wald(left, np.einsum("a,aibj,b->ij", contrast, robust, contrast))
            if others
            else robust_wald
        )

    trace = float(np.trace(covariance))
    return Strength(
        explained / size / float(classical[j, j]),
        robust_wald / size,
        explained / trace if trace > 0 else math.nan,
        conditional / (size - len(others)),
        explained / (explained + float(system.unexplained[j, j])),
        _critical_effective_f(covariance) if system.order == 1 else _WEAK_CONDITIONAL_F,
    )


def _critical_effective_f(covariance: Floats) -> float:
    """The 5% critical value for a worst-case bias of 10%, at the effective degrees of freedom."""
    from scipy.special import chndtrix

    if not (trace := float(np.trace(covariance))) > 0:
        return math.nan
    shares = covariance / trace
    dof = 21 / (np.einsum("ij,ij->", shares, shares) + 20 * _largest_eigenvalue(shares))
    return float(chndtrix(0.95, dof, 10 * dof) / dof)


def _largest_eigenvalue(matrix: Floats) -> float:
    if len(matrix) <= 200:
        return float(np.linalg.eigvalsh(matrix)[-1])
    from scipy.sparse.linalg import eigsh

    return float(eigsh(matrix, 1, v0=np.ones(len(matrix)), tol=1e-6, return_eigenvectors=False)[0])


def _overidentification(system: System) -> tuple[Test | None, Test | None]:
    """Sargan's test at 2SLS, and Hansen's at two-step GMM."""
    dof = system.size - system.order
    if not dof:
        return None, None
    residuals, fit = system.two_stage
    sargan = hansen = math.nan
    if fit.residual:
        moments = system.on_instruments @ np.append(1, -system.k_class(1.0)[0])
        sargan = len(residuals) * float(moments @ moments) / fit.residual
        if (inverse := whitener(system.errors.meat(system.instruments, residuals))) is not None:
            hansen = float(np.sum(efficient_step(system, inverse)[1] ** 2))
    return Test.chi_squared(sargan, dof), Test.chi_squared(hansen, dof)


def wu_hausman(system: System) -> Test:
    """The F test that the first-stage residuals add nothing to the model, as under exogeneity."""
    from scipy.special import fdtrc

    errors, order, slopes = system.errors, system.order, system.slopes + system.order
    (two_stage, bread), (residuals, fit) = system.k_class(1.0), system.two_stage
    inverse = whitener(system.unexplained[1:, 1:])
    if inverse is None or not fit.residual:
        return Test(math.nan, order, math.nan)
    first, precision = system.residuals[:, 1:], inverse.T @ inverse
    gap = precision @ system.unexplained[1:, 0] - two_stage
    left = residuals - first @ gap[:, None]
    if errors.classical:
        covariance = (precision + bread) * np.sum(left**2) / errors.divisor(slopes)
    else:
        fitted = system.instruments.expand(system.on_instruments[:, 1:] @ bread)
        influence = Span(first @ precision - fitted, errors.within.threads)
        covariance = errors.factor(slopes) * errors.meat(influence, left)
    statistic = wald(gap, covariance) / order
    return Test(statistic, order, float(fdtrc(order, min(errors.dof(slopes), 1e10), statistic)))
