"""maketables' table, which prints as nothing in a terminal, with a plain-text view."""

from __future__ import annotations

from itertools import zip_longest

from maketables import ETable

from .markup import plain


class PrintableTable(ETable):
    def __repr__(self) -> str:
        frame = self.df
        levels = range(frame.columns.nlevels)
        blocks = [[["", *frame.columns.get_level_values(level)] for level in levels]]
        blocks += [
            [[name, *cells] for name, *cells in block.droplevel(0).itertuples()]
            for _, block in frame.groupby(level=0, sort=False)
        ]
        split = [[line for row in block for line in _lines(row)] for block in blocks]
        columns = zip(*(line for block in split for line in block), strict=True)
        first, *widths = (max(map(len, column)) for column in columns)
        rule = "-" * (first + sum(widths) + 2 * len(widths))
        text = [plain(self.caption)] if self.caption else []
        for block in split:
            text += [
                "  ".join([name.ljust(first), *map(str.center, cells, widths)]).rstrip()
                for name, *cells in block
            ]
            text.append(rule)
        return "\n".join([*text, plain(self.notes or "")]).rstrip()


def _lines(row: list[object]) -> list[list[str]]:
    cells = (plain(str(cell)).splitlines() for cell in row)
    return [[cell.strip() for cell in line] for line in zip_longest(*cells, fillvalue="")]
