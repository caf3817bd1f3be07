"""Plots of lines: against the penalty, the size of a model, or a hypothesised effect."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..data.block import Floats, Indices
from . import canvas
from .canvas import BLUE, COLOURS, DASHES, FAINT, GREY, MARKERS, RED

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: More lines than this are drawn as an image, which keeps a PDF small.
_MOST_VECTOR_LINES = 500


class Lines(NamedTuple):
    lambdas: Floats
    #: Penalties by lines.
    values: Floats
    #: The lines to colour and name, and their names.
    leading: Indices
    names: Sequence[str]


def paths(
    ax: Axes | None,
    title: str,
    ylabel: str,
    lines: Lines,
    *,
    chosen: float | None = None,
    threshold: float | None = None,
) -> Axes:
    """Coefficients by penalty, or with a `threshold`, selection frequencies."""
    from matplotlib.collections import LineCollection

    ax = canvas.axes(ax, title)
    order = np.argsort(-lines.lambdas, kind="stable")
    x, values = lines.lambdas[order], lines.values[order]
    rest = np.delete(values, lines.leading, axis=1).T
    _penalty_axis(ax, x, margin=0)
    if len(x) == 1:
        ax.plot(np.full(len(rest), x[0]), rest[:, 0], ".", color=FAINT)
    elif len(rest):
        segments = np.stack([np.broadcast_to(x, rest.shape), rest], axis=2)
        many = len(rest) > _MOST_VECTOR_LINES
        ax.add_collection(LineCollection(list(segments), colors=FAINT, lw=0.6, rasterized=many))
    for k, j in enumerate(lines.leading.tolist()):
        ax.plot(x, values[:, j], lw=1.6, marker="o" if len(x) == 1 else "", **canvas.style(k))
    entries = []
    if threshold is None:
        ax.axhline(0, color=GREY, lw=0.6, zorder=1)
        # A collection does not rescale a logarithmic axis in every version of matplotlib.
        low, high = values.min(initial=0), values.max(initial=0)
        margin = 0.05 * (high - low) or 1.0
        ax.set_ylim(low - margin, high + margin)
    else:
        entries.append((ax.axhline(threshold, color=GREY, ls="--"), f"threshold {threshold:.3g}"))
        ax.set_ylim(-0.02, 1.02)
    if chosen is not None:
        entries.append((ax.axvline(chosen, color=GREY, ls="--"), f"chosen: {chosen:.3g}"))
    if not values.size:
        canvas.remark(ax, "No column is ever selected")
    canvas.name_ends(ax, float(x[-1]), values[-1, lines.leading], lines.names)
    canvas.legend(ax, entries, loc="upper left")
    ax.set_ylabel(ylabel)
    return ax


def tuning(
    ax: Axes | None,
    title: str,
    ylabel: str,
    lambdas: Floats,
    scores: Floats,
    se: Floats | None,
    marks: Mapping[str, float],
) -> Axes:
    """A score by penalty, with a vertical line at each of `marks`."""
    ax = canvas.axes(ax, title)
    ax.errorbar(lambdas, scores, se, fmt="o", ms=3, color=BLUE, ecolor=FAINT, elinewidth=1)
    entries = [
        (ax.axvline(at, color=COLOURS[1 + k], ls=DASHES[k], lw=1.4), label)
        for k, (label, at) in enumerate(marks.items())
    ]
    _penalty_axis(ax, np.array([*lambdas[np.isfinite(scores)], *marks.values()]), margin=0.03)
    canvas.legend(ax, entries)
    ax.set_ylabel(ylabel)
    return ax


def _penalty_axis(ax: Axes, lambdas: Floats, margin: float) -> None:
    """Logarithmic and falling, so that models grow from left to right. Zero keeps a place."""
    positive = lambdas[lambdas > 0]
    low, high = (positive.min(), positive.max()) if len(positive) else (1.0, 1.0)
    room = (high / low) ** margin if high > low else 2.0
    if len(positive) < len(lambdas):
        ax.set_xscale("symlog", linthresh=10 ** math.floor(math.log10(low)), linscale=0.5)
        ax.set_xlim(high * room, -margin * low)
    else:
        ax.set_xscale("log")
        ax.set_xlim(high * room, low / room)
        if high < 150 * low:
            _plain_ticks(ax, high / low)
    ax.set_xlabel("penalty (lambda)")


def _plain_ticks(ax: Axes, span: float) -> None:
    """Over a short span matplotlib labels one tick, or so many minor ones that they collide."""
    from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator, StrMethodFormatter

    ax.xaxis.set_major_locator(MaxNLocator(5) if span < 6 else LogLocator(subs=(1, 2, 5)))
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    ax.xaxis.set_minor_locator(NullLocator())


class Criterion(NamedTuple):
    name: str
    values: Floats
    se: Floats | None = None
    larger_is_better: bool = False


def criteria(
    ax: Axes | None, title: str, sizes: Indices, curves: Sequence[Criterion], chosen: int
) -> Axes:
    """Criteria by the size of the model, each with a ring at its best."""
    ax = canvas.axes(ax, title)
    entries: list[tuple[Any, str]] = []
    for k, (name, values, se, larger_is_better) in enumerate(curves):
        finite = np.where(np.isfinite(values), values, np.nan)
        look = canvas.style(k)
        line = ax.errorbar(sizes, finite, se, marker=MARKERS[k], ms=3.5, lw=1.2, **look)
        if not np.isnan(finite).all():
            best = np.nanargmin(-finite if larger_is_better else finite)
            ax.plot(sizes[best], finite[best], "o", ms=11, mfc="none", color=look["color"])
            name += f": best at {sizes[best]}"
        entries.append((line, name))
    entries.append((ax.axvline(chosen, color=GREY, ls="--", zorder=1), f"chosen size: {chosen}"))
    canvas.whole_numbers(ax.xaxis)
    canvas.legend(ax, entries)
    ax.set(xlabel="number of variables", ylabel=curves[0].name if len(curves) == 1 else "criterion")
    return ax


def pvalues(
    ax: Axes | None,
    title: str,
    term: str,
    curve: tuple[Floats, Floats],
    level: float,
    accepted: Sequence[tuple[float, float]],
    usual: tuple[float, float, float] | None,
) -> Axes:
    """A test's p-value by the effect it tests. `usual` is an estimate and its interval."""
    ax = canvas.axes(ax, title)
    effects, chances = curve
    start, end, alpha = float(effects[0]), float(effects[-1]), 1 - level
    ax.plot(effects, chances, color=BLUE, lw=1.6)
    bands = [
        ax.axvspan(max(low, start), min(high, end), color=BLUE, alpha=0.12, lw=0)
        for low, high in accepted
    ]
    line = ax.axhline(alpha, color=GREY, ls="--", lw=1)
    entries: list[tuple[Any, str]] = [(line, f"p = {alpha:.3g}")]
    if bands:
        unbounded = math.isinf(accepted[0][0]) or math.isinf(accepted[-1][1])
        entries.append((bands[0], f"{100 * level:g}% set{', unbounded' * unbounded}"))
    else:
        canvas.remark(ax, "Every effect is rejected")
    if usual is not None:
        estimate, low, high = usual
        reach = [[estimate - low], [high - estimate]]
        point = ax.errorbar([estimate], [-0.04], xerr=reach, fmt="o", ms=5, color=RED)
        entries.append((point, "estimate and usual interval"))
    canvas.legend(ax, entries)
    ax.set(xlim=(start, end), ylim=(-0.08, 1.04), ylabel="p-value")
    ax.set_xlabel(f"effect of {canvas.text(term)}")
    return ax
