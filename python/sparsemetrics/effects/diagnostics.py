"""How strong the instruments are, and whether they agree."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..data.block import Floats
from .errors import wald, whitener
from .estimators import efficient_step, k_class_slopes
from .system import System, solve
from .weak import AndersonRubin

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
    errors, size, width = system.errors, system.size, system.order + 1
    robust = errors.meat(system.instruments, system.residuals) * errors.factor(system.first_slopes)
    robust = robust.reshape(width, size, width, size)
    classical = system.unexplained / errors.divisor(system.first_slopes)
    strengths = [_strength(system, j, robust, classical) for j in range(1, width)]
    judged = [s.effective_f if system.order == 1 else s.conditional_f for s in strengths]

    to_coef = system.basis.to_coef[system.split :, system.split :]
    if errors.classical:
        variances = np.outer(np.sum(to_coef**2, axis=1), classical.diagonal())
    else:
        variances = np.column_stack(
            [np.sum(to_coef @ robust[j, :, j] * to_coef, axis=1) for j in range(width)]
        )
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


def _strength(system: System, j: int, robust: Floats, classical: Floats) -> Strength:
    from scipy.special import chndtrix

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

    # The 5% critical value for a worst-case bias of 10%, at their effective degrees of freedom.
    trace, largest = float(np.trace(covariance)), _largest_eigenvalue(covariance)
    dof = 21 * trace**2 / (np.sum(covariance**2) + 20 * trace * largest)
    threshold = (
        float(chndtrix(0.95, dof, 10 * dof) / dof) if system.order == 1 else _WEAK_CONDITIONAL_F
    )
    return Strength(
        explained / size / float(classical[j, j]),
        robust_wald / size,
        explained / trace,
        conditional / (size - len(others)),
        explained / (explained + float(system.unexplained[j, j])),
        threshold,
    )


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
    slopes = k_class_slopes(system)[0]
    contrast = np.append(1, -slopes)
    total = float(contrast @ (system.explained + system.unexplained) @ contrast)
    sargan = (
        system.equation.within.rows * float(contrast @ system.explained @ contrast) / total
        if total > 0
        else math.nan
    )
    inverse = whitener(system.errors.meat(system.instruments, system.errors_at(slopes)))
    hansen = math.nan if inverse is None else float(np.sum(efficient_step(system, inverse)[1] ** 2))
    return Test.chi_squared(sargan, dof), Test.chi_squared(hansen, dof)
