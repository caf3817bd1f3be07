"""What the plots of an effect show. `report` does the drawing."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from ..data.block import as_list
from ..data.checks import choice, count, number
from ..report import curves, points
from ..report.summary import leading, limit, shorten, titled
from .results import Effect, Effects, IVEffect
from .weak import SupScore

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ..data.block import Floats

_KINDS = ("coef", "first_stage", "reduced_form", "visual_iv", "weak_iv")
_POINTS = 241


def _title(effect: Effect) -> str:
    return f"{effect.method} of {shorten(effect.outcome, 32)}"


def _targets(effect: Effect, terms: Any, level: float) -> points.Intervals:
    """The intercept is left out by default, since its scale would flatten the rest."""
    estimate = effect.estimate
    names = [choice("terms", name, estimate.names) for name in as_list(terms)]
    names = names or [name for name in estimate.names if name != "Intercept"] or estimate.names
    places = {name: j for j, name in enumerate(estimate.names)}
    shown = [places[name] for name in names]
    margin = estimate.critical(number("level", level, 0, 1, strict=True)) * estimate.se
    return points.Intervals(names, estimate.coef[shown], margin[shown])


def _intervals(
    ax: Axes | None, title: str, label: str, rows: points.Intervals, level: float, top: int | None
) -> Axes:
    """Of too many rows, those with the largest t statistics are kept, in their order."""
    with np.errstate(divide="ignore", invalid="ignore"):
        strength = np.abs(rows.estimate) / rows.margin
    shown = leading(strength, limit(top, 30))
    names = [rows.names[j] for j in shown.tolist()]
    return points.intervals(
        ax,
        titled(title, len(shown), len(strength), "by largest |t|"),
        f"{label}, with {100 * level:g}% interval",
        points.Intervals(names, rows.estimate[shown], rows.margin[shown]),
    )


def targets(effect: Effect, ax: Axes | None, level: float, terms: Any, top: int | None) -> Axes:
    return _intervals(ax, _title(effect), "estimate", _targets(effect, terms, level), level, top)


def several(effects: Effects, ax: Axes | None, level: float, terms: Any, top: int | None) -> Axes:
    parts = {outcome: _targets(effect, terms, level) for outcome, effect in effects.items()}
    distinct = list(dict.fromkeys(name for part in parts.values() for name in part.names))
    rows = points.Intervals(
        [
            outcome if len(distinct) == 1 else f"{outcome}: {name}"
            for outcome, part in parts.items()
            for name in part.names
        ],
        np.concatenate([part.estimate for part in parts.values()]),
        np.concatenate([part.margin for part in parts.values()]),
    )
    title = f"{next(iter(effects.values())).method} of {count(len(effects), 'outcome')}"
    label = f"effect of {shorten(distinct[0], 32)}" if len(distinct) == 1 else "estimate"
    return _intervals(ax, title, label, rows, level, top)


def instrumented(
    effect: IVEffect, kind: str | None, ax: Axes | None, level: float, terms: Any, top: int | None
) -> Axes:
    """Like the summary, the default shows the robust set when the usual interval is doubtful."""
    level, single = number("level", level, 0, 1, strict=True), len(effect.endogenous) == 1
    if kind is None:
        doubtful = single and terms is None and (effect.weak or effect.few_clusters)
        kind = "weak_iv" if doubtful else "coef"
    kind = choice("kind", kind, _KINDS)
    if kind == "coef":
        return targets(effect, ax, level, terms, top)
    if kind == "weak_iv":
        return _weak_iv(effect, ax, level, _endogenous(effect, terms))
    if (found := effect.diagnostics) is None:
        raise ValueError(
            f'kind="{kind}" needs an instrument, and none was selected. Try "weak_iv".'
        )

    def equation(j: int) -> points.Intervals:
        margin = effect.estimate.critical(level) * found.se[:, j]
        return points.Intervals(found.instruments, found.coef[:, j], margin)

    if kind == "reduced_form":
        title = f"Reduced form of {shorten(effect.outcome, 32)}"
        return _intervals(ax, title, "coefficient", equation(0), level, top)
    term = _endogenous(effect, terms)
    first = equation(1 + effect.endogenous.index(term))
    if kind == "first_stage":
        return _intervals(
            ax, f"First stage of {shorten(term, 32)}", "coefficient", first, level, top
        )
    if not single:
        raise ValueError('kind="visual_iv" is for one endogenous regressor. Try "first_stage".')
    labels, slope = (term, effect.outcome), float(effect.coef[term])
    return points.visual_iv(ax, _title(effect), labels, first, equation(0), slope)


def _endogenous(effect: IVEffect, terms: Any) -> str:
    names = as_list(terms) or effect.endogenous
    if len(names) != 1:
        known = ", ".join(map(repr, effect.endogenous))
        raise ValueError(f"This plot is of one endogenous regressor. Set terms to one of {known}.")
    return choice("terms", names[0], effect.endogenous)


def _weak_iv(effect: IVEffect, ax: Axes | None, level: float, term: str) -> Axes:
    accepted, row = effect.weak_iv_set(level, term), _targets(effect, term, level)
    estimate, margin = float(row.estimate[0]), float(row.margin[0])
    usual = (estimate, estimate - margin, estimate + margin) if margin > 0 else None
    ends = [end for interval in accepted for end in interval if math.isfinite(end)]
    values = _values([*ends, *(usual or ())], _natural_range(effect, estimate), usual)
    pvalues = np.array([effect.weak_iv_pvalue(value, term) for value in values.tolist()])
    title = f"{accepted.method[0].upper()}{accepted.method[1:]} test"
    title += f" for {shorten(effect.outcome, 32)}"
    return curves.pvalues(ax, title, term, (values, pvalues), level, accepted, usual)


def _natural_range(effect: IVEffect, estimate: float) -> list[float]:
    """Effects on the scale of the data, for when neither the set nor the estimate gives one."""
    test = effect._test()
    if isinstance(test, SupScore) and (totals := test.moments[2:].sum(axis=1)).all():
        yy, yd, dd = totals.tolist()
        return [yd / dd + sign * 2 * math.sqrt(yy / dd) for sign in (-1, 1)]
    centre = 0.0 if math.isnan(estimate) else estimate
    return [centre - 1, centre + 1]


def _values(
    landmarks: list[float], fallback: list[float], usual: tuple[float, float, float] | None
) -> Floats:
    """A grid around the landmarks. It is finer near the estimate, where the curve may peak."""
    known = landmarks if len(set(landmarks)) > 1 else [*landmarks, *fallback]
    low, high = min(known), max(known)
    room = 0.5 * (high - low)
    near = np.linspace(usual[1], usual[2], _POINTS // 4) if usual else np.empty(0)
    return np.unique([*np.linspace(low - room, high + room, _POINTS), *near, *landmarks])
