"""Least squares, the k-class (2SLS, LIML, Fuller), two-step GMM and UJIVE."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..algebra.absorbed import absorbed_leverage
from ..algebra.span import Span
from ..data.block import Floats
from ..data.checks import count
from .equation import Equation, Fit
from .errors import Errors, Variance, whitener
from .estimate import Estimate
from .system import NotIdentified, System, solve

METHODS = {
    "2sls": "2SLS",
    "liml": "LIML",
    "fuller": "Fuller",
    "gmm": "Two-step GMM",
    "ujive": "UJIVE",
}


def least_squares(equation: Equation, y: Floats, errors: Errors) -> Estimate:
    equation.check(errors)
    basis = equation.basis
    slopes = len(basis.kept) + equation.spent
    coords, residuals = basis.split(y[:, None])
    rows, fit = basis.to_coef[equation.reported], Fit.of(y, residuals, equation.within)
    if errors.classical or not fit.residual:
        variance = Variance(rows @ rows.T * (fit.residual / errors.divisor(slopes)), errors.label)
    else:
        variance = errors.sandwich(basis.span.times(rows.T), residuals, slopes, lambda: basis.span)
    coef = basis.to_coef @ coords[:, 0]
    return equation.report(np.empty(0), coef, variance, errors.dof(slopes), fit)


def instrumental(system: System, method: str, fuller: float) -> Estimate:
    if system.errors.kind == "bekker" and method not in ("liml", "fuller"):
        raise ValueError('vcov="bekker" is for method="liml" or "fuller".')
    # Where the fit is exact, every method gives it. With iid errors, efficient GMM is 2SLS.
    exact = not system.two_stage[1].residual
    if exact or method == "2sls" or (method == "gmm" and system.errors.classical):
        return _k_class(system, 1.0)
    if method in ("liml", "fuller"):
        shift = fuller / system.errors.free(system.first_slopes) if method == "fuller" else 0.0
        return _k_class(system, _liml_kappa(system) - shift, many=True)
    return _gmm(system) if method == "gmm" else _ujive(system)


def _liml_kappa(system: System) -> float:
    inverse = whitener(system.explained + system.unexplained)
    if system.size == system.order or inverse is None:
        return 1.0
    return 1 / (1 - float(np.linalg.eigvalsh(inverse @ system.explained @ inverse.T)[0]))


def _k_class(system: System, kappa: float, *, many: bool = False) -> Estimate:
    errors, (slopes, bread) = system.errors, system.k_class(kappa)
    residuals, fit = system.two_stage if kappa == 1 else system.errors_at(slopes)
    scale = fit.residual / errors.divisor(system.slopes)
    if errors.classical or not scale:
        bread = _bekker(system, slopes) if errors.kind == "bekker" and scale else bread
        variance = Variance(scale * _classical(system, bread), errors.label)
    else:
        variance = _robust(system, bread @ system.on_instruments[:, 1:].T, residuals)
    if many and errors.by_default:
        # Many instruments make the sandwich too small, and heteroskedasticity does so to Bekker's.
        matrix, label = variance
        bekker = scale * _classical(system, _bekker(system, slopes))
        excess = np.maximum(bekker.diagonal() - matrix.diagonal(), 0)
        larger, smaller = ("Bekker", label) if excess[: system.order].any() else (label, "Bekker")
        variance = Variance(matrix + np.diag(excess), f"{larger}, being larger than {smaller}")
    return replace(_finish(system, slopes, variance, fit), kappa=kappa)


def _bekker(system: System, slopes: Floats) -> Floats:
    """Bekker's (1994) many-instrument variance, per unit of error variance."""
    total, contrast = system.explained + system.unexplained, np.append(1, -slopes)
    explained = float(np.sum((system.on_instruments @ contrast) ** 2))
    square = explained + max(float(contrast @ system.unexplained @ contrast), 0.0)
    alpha = explained / square
    # The regressors net of their correlation with the error, as combinations of Y.
    purged = np.eye(len(contrast))[:, 1:] - np.outer(contrast, contrast @ total[:, 1:] / square)
    filling = (
        purged.T @ ((1 - alpha) ** 2 * system.explained + alpha**2 * system.unexplained) @ purged
    )
    bread = solve((system.explained - alpha * total)[1:, 1:], np.eye(system.order))
    return np.asarray(bread @ filling @ bread)


def _carry(system: System) -> tuple[Floats, Floats]:
    """How the targets' errors follow from those of the slopes and the exogenous coordinates."""
    rows = system.basis.to_coef[system.equation.reported, : system.split]
    through_slopes = np.vstack([np.eye(system.order), -rows @ system.on_exogenous[:, 1:]])
    return through_slopes, np.vstack([np.zeros((system.order, system.split)), rows])


def _classical(system: System, bread: Floats) -> Floats:
    through_slopes, direct = _carry(system)
    return np.asarray(through_slopes @ bread @ through_slopes.T + direct @ direct.T)


def _robust(
    system: System, weights: Floats, residuals: Floats, spill: Floats | None = None
) -> Variance:
    """`weights` turn the instruments' moments into slopes, and `spill` into exogenous terms."""
    through_slopes, direct = _carry(system)
    on_instruments = through_slopes @ weights + (0 if spill is None else direct @ spill)
    influence = system.basis.span.times(np.hstack([direct, on_instruments]).T)
    return system.errors.sandwich(influence, residuals, system.slopes, system.fitted)


def _finish(
    system: System, slopes: Floats, variance: Variance, fit: Fit, shift: Floats | float = 0.0
) -> Estimate:
    coords = system.on_exogenous @ np.append(1, -slopes) + shift
    exogenous = system.basis.to_coef[: system.split, : system.split] @ coords
    dof = system.errors.dof(system.slopes)
    return system.equation.report(slopes, exogenous, variance, dof, fit)


def efficient_step(system: System, inverse: Floats) -> tuple[Floats, Floats]:
    """GMM's weights and whitened moments, given the whitener of the moments' covariance."""
    whitened = inverse @ system.on_instruments
    weights = solve(whitened[:, 1:].T @ whitened[:, 1:], whitened[:, 1:].T)
    return weights @ inverse, whitened[:, 0] - whitened[:, 1:] @ (weights @ whitened[:, 0])


def _gmm(system: System) -> Estimate:
    split, within, first = system.split, system.equation.within, system.two_stage[0]
    meat = system.errors.meat(system.basis.span, first)
    inverse = whitener(meat[split:, split:])
    if inverse is None:
        raise ValueError(
            f"GMM cannot weight {system.size:,} instruments: the covariance of their moments is "
            "singular, as it is with fewer clusters than instruments, or a dummy for a single row. "
            "Use 2SLS."
        )
    weights, moments = efficient_step(system, inverse)
    slopes = weights @ system.on_instruments[:, 0]
    # The exogenous moments are not set to zero, but to what the unmet ones predict of them.
    predictor = meat[:split, split:] @ inverse.T @ inverse
    spill = predictor @ system.on_instruments[:, 1:] @ weights - predictor
    shift = spill @ system.on_instruments[:, 0]
    residuals = system.errors_at(slopes)[0]
    residuals -= system.basis.span.part(0, split).expand(shift[:, None])
    if within.effects:
        # The same holds for the moments of absorbed effects, which `meat` leaves out.
        unmet = system.instruments.expand(inverse.T @ moments[:, None])
        predicted = first * system.errors.spread((first * unmet)[:, 0])[:, None]
        residuals += predicted - within.whiten(predicted / within.root[:, None]).values
    variance = _robust(system, weights, residuals, spill)
    return _finish(system, slopes, variance, Fit.of(system.y, residuals, within), shift)


def _ujive(system: System) -> Estimate:
    """Kolesar's (2013) instrument: the leave-one-out first stage, less that on the controls."""
    equation, errors, within = system.equation, system.errors, system.equation.within
    controls = system.basis.span.part(0, system.split)
    room_controls = 1 - absorbed_leverage(within) - controls.row_squares()
    room = room_controls - system.instruments.row_squares()
    if (exact := room < 1e-9).any():
        rows = np.flatnonzero(~exact)
        if len(rows) < 2:
            raise NotIdentified("UJIVE is not defined: the first stage fits every row exactly.")
        reduced = _ujive(System(equation.take(rows), system.y[rows], errors.take(rows)))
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
    residuals, fit = system.errors_at(slopes)
    through_slopes, direct = _carry(system)
    influence = Span(
        instrument @ (through_slopes @ bread).T + controls.expand(direct.T), within.threads
    )
    if errors.classical:
        scale = fit.residual / errors.divisor(system.slopes)
        variance = Variance(scale * (influence.dense.T @ influence.dense), errors.label)
    else:
        variance = errors.sandwich(influence, residuals, system.slopes, system.fitted)
    return _finish(system, slopes, variance, fit)
