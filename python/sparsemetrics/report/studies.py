"""Plots of planned and simulated studies."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..data.block import Floats
from . import canvas
from .canvas import BLUE, COLOURS, FAINT, GREY, MARKERS, RED

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: A legend with more entries than this is taller than the plot.
_MOST_NAMED = 14
#: How many interquartile ranges beyond its quartiles a distribution is followed.
_REACH = 3


def frontier(
    ax: Axes | None,
    title: str,
    labels: tuple[str, str],
    points: tuple[Floats, Floats],
    chosen: int,
    names: Sequence[str] = (),
    beside: tuple[float, float, str] | None = None,
) -> Axes:
    """A trade-off, with a ring at the `chosen` point. `beside` is a named point off the line."""
    ax = canvas.axes(ax, title)
    x, y = points
    ax.plot(x, y, ".-", color=FAINT if names else BLUE, zorder=1)
    entries: list[tuple[Any, str]] = []
    start = max(min(chosen - _MOST_NAMED // 2, len(names) - _MOST_NAMED), 0)
    for k, j in enumerate(range(start, len(names))[:_MOST_NAMED]):
        # The shapes shift after each round of colours, so that no pair repeats.
        marker = MARKERS[(k + k // len(COLOURS)) % len(MARKERS)]
        (point,) = ax.plot(x[j], y[j], marker, color=canvas.style(k)["color"])
        entries.append((point, names[j] + " (unattainable)" * math.isnan(y[j])))
    if beside is not None and math.isfinite(beside[1]):
        entries.append((ax.plot(*beside[:2], "*", ms=10, color=GREY)[0], beside[2]))
    (ring,) = ax.plot(x[chosen], y[chosen], "o", ms=14, mfc="none", mew=1.4, color=RED)
    canvas.legend(ax, [*entries, (ring, "the plan")], outside=bool(names))
    ax.set(xlabel=labels[0], ylabel=labels[1])
    return ax


def distributions(
    ax: Axes | None,
    title: str,
    xlabel: str,
    samples: Mapping[str, Floats],
    truth: float | None = None,
    *,
    normal: bool = False,
) -> Axes:
    """A histogram of each sample. Far tails are counted in the legend instead of drawn."""
    ax = canvas.axes(ax, title)
    edges = _edges([sample for sample in samples.values() if len(sample)])
    entries: list[tuple[Any, str]] = []
    for k, (name, sample) in enumerate(samples.items()):
        counts, look = np.histogram(sample, edges)[0], canvas.style(k)
        look["linestyle"] = canvas.DASHES[k % len(canvas.DASHES)]
        density = counts / max(len(sample), 1) / np.diff(edges)
        ax.stairs(density, edges, fill=True, color=look["color"], alpha=0.12, lw=0)
        beyond = len(sample) - int(counts.sum())
        remark = f" ({beyond:,} off the scale)" if beyond else " (no values)" * (not len(sample))
        entries.append((ax.stairs(density, edges, lw=1.6, **look), name + remark))
    if truth is not None:
        entries.append((ax.axvline(truth, color=GREY, ls="--"), f"truth: {truth + 0:.4g}"))
    if normal:
        z = np.linspace(-4, 4, 161)
        (bell,) = ax.plot(z, np.exp(-z * z / 2) / math.sqrt(2 * math.pi), color=GREY, lw=1)
        entries.append((bell, "standard normal"))
    ax.margins(y=0.25)
    canvas.legend(ax, entries)
    ax.set(xlabel=canvas.text(xlabel, 80), ylabel="density")
    return ax


def _edges(samples: Sequence[Floats]) -> Floats:
    """Shared bins. One weak-instrument draw could otherwise squeeze everything else into one."""
    ends, widths = [], []
    for sample in samples:
        lower, upper = np.quantile(sample, [0.25, 0.75])
        spread = upper - lower
        reach = _REACH * spread or math.inf
        ends += [max(sample.min(), lower - reach), min(sample.max(), upper + reach)]
        widths += [2 * spread / len(sample) ** (1 / 3)] if spread else []
    low, high = min(ends), max(ends)
    if high - low <= 60 and all((sample == sample.round()).all() for sample in samples):
        return np.arange(math.floor(low) - 0.5, math.ceil(high) + 1, dtype=np.float64)
    if high - low <= 1e-12 * abs(high):
        return np.asarray(low + 0.01 * abs(low) * np.array([-1.0, 1.0]))
    bins = min(max((high - low) / float(np.median(widths)), 10), 80) if widths else 30
    return np.linspace(low, high, round(bins) + 1, dtype=np.float64)
