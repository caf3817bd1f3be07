"""The k-class (2SLS, LIML, Fuller), two-step GMM and UJIVE."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..algebra.absorbed import absorbed_leverage
from ..algebra.span import Span
from ..data.block import Floats, Mask
from ..data.checks import count
from .equation import Equation, Estimate, sum_of_squares, with_fit
from .errors import whitener
from .system import NotIdentified, System, solve

METHODS = {
    "2sls": "2SLS",
    "liml": "LIML",
    "fuller": "Fuller",
    "gmm": "Two-step GMM",
    "ujive": "UJIVE",
}


def estimate(system: System, method: str, fuller: float) -> Estimate:
    if system.errors.kind == "bekker" and method not in ("liml", "fuller"):
        raise ValueError('vcov="bekker" is for method="liml" or "fuller".')
    if method == "ujive":
        return _ujive(system)
    # Under homoskedasticity the efficient weights are those of 2SLS.
    if method == "gmm" and not system.errors.classical:
        return _gmm(system)
    if method in ("liml", "fuller"):
        shift = fuller / system.errors.free(system.first_slopes) if method == "fuller" else 0.0
        return _k_class(system, _liml_kappa(system) - shift, many=True)
    return _k_class(system, 1.0)


def k_class_slopes(system: System, kappa: float = 1.0) -> tuple[Floats, Floats]:
    """The coefficients of the endogenous regressors, and their variance per unit of error variance."""
    moments = system.explained + (1 - kappa) * system.unexplained
    bread = solve(moments[1:, 1:], np.eye(system.order))
    return bread @ moments[1:, 0], bread


def _liml_kappa(system: System) -> float:
    inverse = whitener(system.explained + system.unexplained)
    if system.size == system.order or inverse is None:
        return 1.0
    return 1 / (1 - float(np.linalg.eigvalsh(inverse @ system.explained @ inverse.T)[0]))


def _k_class(system: System, kappa: float, *, many: bool = False) -> Estimate:
    errors = system.errors
    slopes, bread = k_class_slopes(system, kappa)
    residuals = system.errors_at(slopes)
    variance = sum_of_squares(residuals) / errors.divisor(system.slopes)
    label = errors.label
    if errors.classical:
        covariance = variance * _classical(
            system, _bekker(system, slopes) if errors.kind == "bekker" else bread
        )
    else:
        covariance = _robust(system, bread @ system.on_instruments[:, 1:].T, residuals)
    if many and errors.by_default:
        # Many instruments make the sandwich too small, and heteroskedasticity does that to Bekker's.
        excess = np.maximum(
            variance * _classical(system, _bekker(system, slopes)).diagonal()
            - covariance.diagonal(),
            0,
        )
        covariance = covariance + np.diag(excess)
        label = (
            f"Bekker, being larger than {label}"
            if excess[: system.order].any()
            else f"{label}, being larger than Bekker"
        )
    return replace(_finish(system, slopes, residuals, covariance, label), kappa=kappa)


def _bekker(system: System, slopes: Floats) -> Floats:
    """Bekker's (1994) many-instrument variance, per unit of error variance."""
    total, contrast = system.explained + system.unexplained, np.append(1, -slopes)
    square = max(float(contrast @ total @ contrast), 1e-300)
    alpha = float(contrast @ system.explained @ contrast) / square
    # The regressors net of their correlation with the error, as combinations of Y.
    purged = np.eye(len(contrast))[:, 1:] - np.outer(contrast, contrast @ total[:, 1:] / square)
    filling = (
        purged.T @ ((1 - alpha) ** 2 * system.explained + alpha**2 * system.unexplained) @ purged
    )
    bread = solve((system.explained - alpha * total)[1:, 1:], np.eye(system.order))
    return np.asarray(bread @ filling @ bread)


def _carry(system: System) -> tuple[Floats, Floats]:
    """How the targets' errors follow from those of the slopes, and of the exogenous coordinates."""
    rows = system.basis.to_coef[system.equation.reported, : system.split]
    through_slopes = np.vstack([np.eye(system.order), -rows @ system.on_exogenous[:, 1:]])
    return through_slopes, np.vstack([np.zeros((system.order, system.split)), rows])


def _classical(system: System, bread: Floats) -> Floats:
    through_slopes, direct = _carry(system)
    return np.asarray(through_slopes @ bread @ through_slopes.T + direct @ direct.T)


def _robust(
    system: System, weights: Floats, residuals: Floats, spill: Floats | None = None
) -> Floats:
    """`weights` turn the instruments' moments into slopes, and `spill` into exogenous coordinates."""
    through_slopes, direct = _carry(system)
    on_instruments = through_slopes @ weights + (0 if spill is None else direct @ spill)
    influence = system.basis.span.times(np.hstack([direct, on_instruments]).T)
    return system.errors.sandwich(influence, residuals, system.slopes, system.fitted)


def _finish(
    system: System,
    slopes: Floats,
    residuals: Floats,
    covariance: Floats,
    label: str,
    shift: Floats | float = 0.0,
) -> Estimate:
    coords = system.on_exogenous @ np.append(1, -slopes) + shift
    exogenous = system.basis.to_coef[: system.split, : system.split] @ coords
    report = system.equation.report(
        slopes, exogenous, covariance, system.errors.dof(system.slopes), label
    )
    return with_fit(report, system.equation, system.y, sum_of_squares(residuals))


def efficient_step(system: System, inverse: Floats) -> tuple[Floats, Floats]:
    """The weights of GMM, given the whitener of the moments' covariance, and its whitened moments."""
    whitened = inverse @ system.on_instruments
    weights = solve(whitened[:, 1:].T @ whitened[:, 1:], whitened[:, 1:].T)
    return weights @ inverse, whitened[:, 0] - whitened[:, 1:] @ (weights @ whitened[:, 0])


def _gmm(system: System) -> Estimate:
    split, first = system.split, system.errors_at(k_class_slopes(system)[0])
    meat = system.errors.meat(system.basis.span, first)
    inverse = whitener(meat[split:, split:])
    if inverse is None:
        raise ValueError(
            f"GMM cannot weight {system.size:,} instruments: the covariance of their moments is singular, "
            "as it is with fewer clusters than instruments, or a dummy for a single row. Use 2SLS."
        )
    weights, _ = efficient_step(system, inverse)
    slopes = weights @ system.on_instruments[:, 0]
    # The exogenous moments are not set to zero, but to what the unmet ones predict of them.
    unmet = np.eye(system.size) - system.on_instruments[:, 1:] @ weights
    spill = -meat[:split, split:] @ inverse.T @ inverse @ unmet
    shift = spill @ system.on_instruments[:, 0]
    residuals = system.errors_at(slopes, -shift)
    return _finish(
        system,
        slopes,
        residuals,
        _robust(system, weights, residuals, spill),
        system.errors.label,
        shift,
    )


def _ujive(system: System) -> Estimate:
    """Kolesar's (2013) instrument: the leave-one-out first stage, less that on the controls alone."""
    equation, errors, within = system.equation, system.errors, system.equation.within
    controls = system.basis.span.part(0, system.split)
    room_controls = 1 - absorbed_leverage(within) - controls.row_squares()
    room = room_controls - system.instruments.row_squares()
    if (exact := room < 1e-9).any():
        reduced = _ujive(_without(system, exact))
        note = f"UJIVE drops {count(int(exact.sum()), 'row')} that the first stage fits exactly."
        return replace(reduced, notes=[*equation.notes, note])
    unexplained = system.residuals[:, 1:]
    net = unexplained + system.instruments.expand(system.on_instruments[:, 1:])
    instrument = net / room_controls[:, None] - unexplained / room[:, None]
    centred = (
        within.absorbing(()).whiten(np.column_stack([system.y, equation.endogenous.dense()])).values
    )
    moments = instrument.T @ centred
    bread = np.linalg.inv(moments[:, 1:])
    slopes = bread @ moments[:, 0]
    residuals = system.errors_at(slopes)
    through_slopes, direct = _carry(system)
    influence = Span(
        instrument @ (through_slopes @ bread).T + controls.expand(direct.T), within.threads
    )
    if errors.classical:
        covariance = (
            influence.dense.T
            @ influence.dense
            * (sum_of_squares(residuals) / errors.divisor(system.slopes))
        )
    else:
        covariance = errors.sandwich(influence, residuals, system.slopes, system.fitted)
    return _finish(system, slopes, residuals, covariance, errors.label)


def _without(system: System, dropped: Mask) -> System:
    rows, old = np.flatnonzero(~dropped), system.equation
    if len(rows) < 2:
        raise NotIdentified(
            "UJIVE is not defined, because the first stage fits nearly every row exactly."
        )
    controls, targets, endogenous, instruments = (
        block.take_rows(rows)
        for block in (old.controls, old.targets, old.endogenous, old.instruments)
    )
    equation = Equation(
        old.within.take(rows), controls, targets, endogenous, instruments, old.lenient, old.spent
    )
    return System(equation, system.y[rows], system.errors.take(rows))
