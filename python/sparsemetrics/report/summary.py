"""One summary as plain text and as HTML. Users' names are never read as markup."""

from __future__ import annotations

import html
import math
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..data.block import Floats, Indices
from ..data.checks import integer

_WIDTH = 96
#: One screen. Tables give up rows, down to the fewest, until the summary fits it.
_HEIGHT = 40
_MOST_ROWS, _FEWEST_ROWS = 20, 4
_MOST_NOTES = 5
_LONGEST_NAME, _SHORTEST_NAME = 44, 18
#: Figures have no letters but those of an exponent or of infinity.
_WORD = re.compile(r"[^\W\deinf]")


class Summary(str):
    """Text that displays as itself at a prompt, and as HTML in a notebook."""

    html: str

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self.html


@dataclass(frozen=True)
class Table:
    """The first column holds names. Rows past one screen are counted, not shown."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    #: Where to find the rows that are left out.
    rest: str = "tidy()"

    def cells(self, most: int) -> list[list[str]]:
        shown = [[figure(cell) for cell in row] for row in self.rows[:most]]
        return [list(self.header), *shown]

    def footer(self, most: int) -> list[str]:
        hidden = len(self.rows) - most
        return [f"... and {hidden:,} more: see {self.rest}"] if hidden > 0 else []


def figure(value: object) -> str:
    """A number to four significant digits. Anything else as it is."""
    if isinstance(value, int):
        return f"{value:,}"
    if not isinstance(value, float):
        return str(value)
    if math.isnan(value):
        return "-"
    if value == 0 or math.isinf(value):
        return f"{value:g}"
    return f"{value:,.0f}" if 999.95 <= abs(value) < 1e9 else f"{value:#.4g}"


def probability(value: float) -> str:
    return "-" if math.isnan(value) else "<0.001" if value < 0.001 else f"{value:.3f}"


def summarize(title: str, parts: Sequence[str | Table], notes: Sequence[str] = ()) -> Summary:
    """`parts` are sentences and tables, in reading order. Empty sentences are skipped."""
    parts = [*filter(None, parts), *(f"Note: {note}" for note in notes[:_MOST_NOTES])]
    if len(notes) > _MOST_NOTES:
        parts.append(f"... and {len(notes) - _MOST_NOTES:,} more: see notes")
    for most in range(_MOST_ROWS, _FEWEST_ROWS - 1, -1):
        if (text := _text(title, parts, most)).count("\n") < _HEIGHT:
            break
    markup = "".join(
        _markup(part, most) if isinstance(part, Table) else f"<div>{html.escape(part)}</div>"
        for part in parts
    )
    summary = Summary(text)
    # These classes keep a notebook from reading dollar signs as mathematics.
    summary.html = (
        '<div class="tex2jax_ignore mathjax_ignore">'
        f"<strong>{html.escape(title)}</strong>{markup}</div>"
    )
    return summary


def _text(title: str, parts: Sequence[str | Table], most: int) -> str:
    lines: list[str] = []
    for part in [title, *parts]:
        if isinstance(part, Table):
            lines += ["", *_lines(part, most), ""] if lines[-1] else [*_lines(part, most), ""]
        else:
            lines += textwrap.wrap(part, _WIDTH, subsequent_indent="  ", break_on_hyphens=False)
    return "\n".join(lines).rstrip()


def _lines(table: Table, most: int) -> list[str]:
    """Names, in whichever column, are cut until the table fits the width. Figures never are."""
    whole = table.cells(most)
    for longest in range(_LONGEST_NAME, _SHORTEST_NAME - 1, -1):
        cells = [
            [
                shorten(cell, longest) if j == 0 or _WORD.search(cell) else cell
                for j, cell in enumerate(row)
            ]
            for row in whole
        ]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        if sum(widths) + 2 * (len(widths) - 1) <= _WIDTH:
            break
    lines = [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
        for row in cells
    ]
    return [*lines, *table.footer(most)]


def _markup(table: Table, most: int) -> str:
    def row(tag: str, cells: Sequence[str]) -> str:
        name, *figures = map(html.escape, cells)
        rest = "".join(f"<{tag}>{cell}</{tag}>" for cell in figures)
        return f'<tr><{tag} style="text-align:left">{name}</{tag}>{rest}</tr>'

    header, *body = table.cells(most)
    rows = "".join(row("td", cells) for cells in body)
    footer = "".join(f"<div>{html.escape(line)}</div>" for line in table.footer(most))
    return f"<table><thead>{row('th', header)}</thead><tbody>{rows}</tbody></table>{footer}"


def shorten(name: str, length: int) -> str:
    """On one line. The middle is cut, since the levels that tell dummies apart come at the end."""
    name, half = " ".join(name.splitlines()), (length - 3) // 2
    return name if len(name) <= length else f"{name[:half]}...{name[-half:]}"


def roll(names: Sequence[str], room: int = 160) -> str:
    """As many names as fit in `room` characters, at least one, and a count of the rest."""
    short = [shorten(name, _LONGEST_NAME) for name in names[:room]]
    fitting = np.count_nonzero(np.cumsum([len(name) + 2 for name in short]) <= room)
    shown = short[: max(int(fitting), 1)]
    more = f" and {len(names) - len(shown):,} more" if len(names) > len(shown) else ""
    return ", ".join(shown) + more


def limit(top: int | None, default: int) -> int:
    """How many rows or named lines a plot may have."""
    return default if top is None else integer("top", top, 1, 200)


def leading(importance: Floats, most: int) -> Indices:
    """The positions of the `most` largest, in their own order. NaN comes last."""
    return np.sort(np.argsort(-importance, kind="stable")[:most])


def titled(title: str, shown: int, total: int, what: str) -> str:
    """A plot's title, which admits what the plot leaves out."""
    return title if shown == total else f"{title}: {shown:,} of {total:,} {what}"
