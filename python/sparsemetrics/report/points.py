"""Plots with a row, or a point, for each name."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..data.block import Floats
from . import canvas
from .canvas import BLUE, FAINT, GREY, RED

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Intervals(NamedTuple):
    names: Sequence[str]
    estimate: Floats
    #: How far each interval reaches to either side.
    margin: Floats


def intervals(ax: Axes | None, title: str, xlabel: str, rows: Intervals) -> Axes:
    ax = canvas.axes(ax, title, rows=max(len(rows.names), 1))
    if np.isfinite(rows.estimate).any():
        ax.axvline(0, color=GREY, lw=0.8)
    else:
        ax.set_xticks([])
    places = np.arange(len(rows.names))
    ax.errorbar(rows.estimate, places, xerr=rows.margin, fmt="o", ms=5, color=BLUE, lw=1.6)
    for place in places[np.isnan(rows.estimate)].tolist():
        where = ax.get_yaxis_transform()
        ax.text(0.02, place, "not identified", transform=where, va="center", color=GREY)
    canvas.name_rows(ax, rows.names)
    ax.set_xlabel(canvas.text(xlabel, 80))
    return ax


def bars(
    ax: Axes | None,
    title: str,
    xlabel: str,
    names: Sequence[str],
    values: Floats,
    chosen: NDArray[np.bool_] | None = None,
    threshold: float | None = None,
) -> Axes:
    """With `chosen` the values are shares, and the bars that are not chosen are grey."""
    ax = canvas.axes(ax, title, rows=max(len(names), 1))
    colours = BLUE if chosen is None else [BLUE if mark else FAINT for mark in chosen]
    ax.barh(np.arange(len(names)), values, 0.65, color=colours)
    ax.axvline(0, color=GREY, lw=0.8)
    if threshold is not None:
        line = ax.axvline(threshold, color=GREY, ls="--")
        canvas.legend(ax, [(line, f"threshold {threshold:.3g}")], loc="lower right")
    if chosen is not None:
        ax.set_xlim(0, 1)
    if not len(names):
        canvas.remark(ax, "No column is selected")
    canvas.name_rows(ax, names)
    ax.set_xlabel(xlabel)
    return ax


def grid(
    ax: Axes | None,
    title: str,
    names: Sequence[str],
    columns: Sequence[str] | Sequence[int],
    included: NDArray[np.bool_],
    chosen: int | None = None,
) -> Axes:
    """Which names are in which model. Models are named, or are sizes, of which one is `chosen`."""
    labels = [column for column in columns if isinstance(column, str)]
    ax = canvas.axes(ax, title, rows=max(len(names), 1), columns=len(labels))
    places = np.arange(len(labels)) if labels else np.array(columns)
    row, column = np.nonzero(included)
    colours = [RED if place == chosen else BLUE for place in places[column].tolist()]
    ax.hlines(range(len(names)), places[0] - 0.5, places[-1] + 0.5, color=FAINT, lw=0.5, zorder=0)
    ax.barh(row, 0.8, 0.7, places[column] - 0.4, color=colours)
    if labels:
        slant: dict[str, Any] = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"}
        crowded = len(labels) * max(len(line) for line in labels) > 56
        ax.set_xticks(places, canvas.texts(labels), fontsize="small", **(slant if crowded else {}))
    else:
        canvas.whole_numbers(ax.xaxis)
        ax.set_xlabel("number of variables" + ("" if chosen is None else f" (chosen: {chosen})"))
    if chosen is not None:
        ax.axvspan(chosen - 0.5, chosen + 0.5, color=RED, alpha=0.12, lw=0, zorder=0)
    if not len(names):
        canvas.remark(ax, "No variable is selected")
    canvas.name_rows(ax, names)
    ax.set_xlim(places[0] - 0.5, places[-1] + 0.5)
    return ax


def visual_iv(
    ax: Axes | None,
    title: str,
    labels: tuple[str, str],
    first: Intervals,
    reduced: Intervals,
    slope: float,
) -> Axes:
    """Each instrument's reduced form against its first stage. Valid ones lie along one ray."""
    ax = canvas.axes(ax, title)
    ax.axhline(0, color=FAINT, lw=0.8)
    ax.axvline(0, color=FAINT, lw=0.8)
    x, y, few = first.estimate, reduced.estimate, len(first.names) <= 8
    if few:
        ax.errorbar(x, y, reduced.margin, first.margin, fmt="none", ecolor=FAINT, lw=1)
        for name, *point in zip(canvas.texts(first.names), x, y, strict=True):
            ax.annotate(name, tuple(point), (5, 5), textcoords="offset points", fontsize="small")
    # Precise instruments weigh most in the estimate, so they are drawn largest.
    precision = (first.margin.min() / first.margin) ** 2 if (first.margin > 0).all() else 1.0
    ax.scatter(x, y, 4 + 32 * precision, color=BLUE, alpha=1 if few else 0.5, lw=0, zorder=3)
    ray = ax.axline((0, 0), slope=slope, color=RED, lw=1.4)
    canvas.legend(ax, [(ray, f"slope: the estimate, {slope:.3g}")])
    ax.set_xlabel(f"first stage: {canvas.text(labels[0])}")
    ax.set_ylabel(f"reduced form: {canvas.text(labels[1])}")
    return ax
