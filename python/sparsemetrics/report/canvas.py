"""What all plots share: axes, colours, and names that stay text."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..data.block import Floats
from .markup import latex
from .summary import shorten

try:
    import matplotlib as mpl
    from matplotlib.axes import Axes
except ImportError as error:
    raise ImportError(
        "Plots need matplotlib: pip install matplotlib, or the plot extra."
    ) from error

#: Okabe and Ito's palette for colour-blind readers, without the yellow, which is faint on white.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
BLUE, RED, GREEN = COLOURS[:3]
GREY, FAINT = "#666666", "#C4C4C4"
DASHES = ("-", "--", "-.", ":")
MARKERS = "os^DvPX"
LONGEST_NAME = 32


def axes(ax: Axes | None, title: str, *, rows: int = 0, columns: int = 0) -> Axes:
    """The user's axes, or new ones with room for this many named rows and columns."""
    if ax is None:
        import matplotlib.pyplot as plt

        height = max(2.4, 1.5 + 0.24 * rows + (0.8 if columns else 0)) if rows else 4.4
        ax = plt.subplots(figsize=(7.2, height), layout="constrained")[1]
        ax.spines[["top", "right"]].set_visible(False)
    elif not isinstance(ax, Axes):
        raise TypeError(f"ax must be one matplotlib Axes, not a {type(ax).__name__}.")
    ax.set_title(text(title, 100), fontsize="medium")
    return ax


def text(name: str, length: int = LONGEST_NAME) -> str:
    """A name on one line, in which matplotlib reads no mathematics."""
    short = shorten(name, length)
    if mpl.rcParams["text.usetex"]:
        return latex(short)
    return short.replace("$", r"\$") if mpl.rcParams["text.parse_math"] else short


def texts(names: Sequence[str]) -> list[str]:
    """Names that differ only in the middle are cut less, so that they can be told apart."""
    for length in range(LONGEST_NAME, 2 * LONGEST_NAME, 8):
        short = [text(name, length) for name in names]
        if len(set(short)) == len(set(names)):
            break
    return short


def style(position: int) -> dict[str, Any]:
    """Once the colours run out, dashes tell lines apart."""
    turn, colour = divmod(position, len(COLOURS))
    return {"color": COLOURS[colour], "linestyle": DASHES[turn % len(DASHES)]}


def legend(
    ax: Axes, entries: Sequence[tuple[Any, str]], loc: Any = "best", *, outside: bool = False
) -> None:
    """Labels are set afterwards, since matplotlib skips one that starts with an underscore."""
    if not entries:
        return
    handles, blanks = [handle for handle, _ in entries], ["-"] * len(entries)
    loc, anchor = ("center left", (1.0, 0.5)) if outside else (loc, None)
    box = ax.legend(
        handles, blanks, loc=loc, bbox_to_anchor=anchor, fontsize="small", edgecolor="none"
    )
    for shown, (_, label) in zip(box.get_texts(), entries, strict=True):
        shown.set_text(text(label, 64))


def name_rows(ax: Axes, names: Sequence[str]) -> None:
    """Rows 0, 1, ... from the top."""
    ax.set_yticks(range(len(names)), texts(names), fontsize="small")
    ax.set_ylim(max(len(names), 1) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)


def name_ends(ax: Axes, x: float, ends: Floats, names: Sequence[str]) -> None:
    """Name lines in the right margin, spread out so that no two names overlap."""
    low, high = ax.get_ylim()
    inches = ax.bbox.height / ax.figure.dpi
    gap = min(1.45 * mpl.rcParams["font.size"] / 72 / inches, 1 / max(len(names), 1))
    places = _spread((ends - low) / (high - low), gap)
    for k, name in enumerate(texts(names)):
        colour = style(k)["color"]
        leader = {"arrowstyle": "-", "color": colour, "lw": 0.6, "relpos": (0, 0.5), "shrinkB": 0}
        ax.annotate(
            name,
            (x, float(ends[k])),
            (1.04, float(places[k])),
            textcoords="axes fraction",
            va="center",
            fontsize="small",
            color=colour,
            arrowprops=leader,
            annotation_clip=False,
        )


def _spread(wanted: Floats, gap: float) -> Floats:
    """The nearest heights in [0, 1] that keep the order and are `gap` apart."""
    from scipy.optimize import isotonic_regression

    order, steps = np.argsort(wanted, kind="stable"), gap * np.arange(len(wanted))
    places = np.empty(len(wanted))
    if len(wanted):
        bases = isotonic_regression(wanted[order] - steps).x
        places[order] = np.clip(bases, 0, 1 - steps[-1]) + steps
    return places


def remark(ax: Axes, message: str) -> None:
    """Say why there is nothing to draw."""
    ax.text(0.5, 0.6, message, transform=ax.transAxes, ha="center", va="center", color=GREY)


def whole_numbers(axis: Any) -> None:
    from matplotlib.ticker import MaxNLocator

    axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
