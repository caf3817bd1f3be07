"""One summary as plain text and as HTML. Users' names are never read as markup."""

from __future__ import annotations

import html
import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

_WIDTH = 96
_MOST_ROWS = 20
_LONGEST_NAME = 44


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

    def cells(self) -> list[list[str]]:
        shown = [[figure(cell) for cell in row] for row in self.rows[:_MOST_ROWS]]
        return [list(self.header), *shown]

    def footer(self) -> list[str]:
        hidden = len(self.rows) - _MOST_ROWS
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
    text, markup = [title], [f"<strong>{html.escape(title)}</strong>"]
    for part in [*parts, *(f"Note: {note}" for note in notes)]:
        if isinstance(part, Table):
            text += ["", *_lines(part), ""] if text[-1] else [*_lines(part), ""]
            markup.append(_markup(part))
        elif part:
            text += textwrap.wrap(part, _WIDTH, subsequent_indent="  ", break_on_hyphens=False)
            markup.append(f"<div>{html.escape(part)}</div>")
    summary = Summary("\n".join(text).rstrip())
    # These classes keep a notebook from reading dollar signs as mathematics.
    summary.html = f'<div class="tex2jax_ignore mathjax_ignore">{"".join(markup)}</div>'
    return summary


def _lines(table: Table) -> list[str]:
    cells = [[shorten(row[0], _LONGEST_NAME), *row[1:]] for row in table.cells()]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
        for row in cells
    ]
    return [*lines, *table.footer()]


def _markup(table: Table) -> str:
    def row(tag: str, cells: Sequence[str]) -> str:
        return f"<tr>{''.join(f'<{tag}>{html.escape(cell)}</{tag}>' for cell in cells)}</tr>"

    header, *body = table.cells()
    rows = "".join(row("td", cells) for cells in body)
    footer = "".join(f"<div>{html.escape(line)}</div>" for line in table.footer())
    return f"<table><thead>{row('th', header)}</thead><tbody>{rows}</tbody></table>{footer}"


def shorten(name: str, length: int) -> str:
    """Cut the middle, since the levels that tell dummies apart come at the end."""
    half = (length - 3) // 2
    return name if len(name) <= length else f"{name[:half]}...{name[-half:]}"
