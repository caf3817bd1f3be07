"""A frame's columns, read as numbers or as factors."""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from .block import LONG, Apart, Block, Floats, Indices, Mask
from .checks import unknown_column
from .factor import Factor
from .sources import source_of
from .text import check_categories, offender

if TYPE_CHECKING:
    import pandas as pd

#: The level of a factor's missing values, where those are filled in.
MISSING_LEVEL = "(missing)"


def is_real(value: object) -> bool:
    # A Decimal is a number, but is registered as neither real nor complex.
    unordered = isinstance(value, numbers.Complex) and not isinstance(value, numbers.Real)
    return isinstance(value, (numbers.Number, np.bool_)) and not unordered


class Frame:
    """Reads only the rows `rows`, once they are set, and each column only once."""

    def __init__(self, data: Any) -> None:
        self._source = source = source_of(data)
        #: The names as the data have them, which need not be text.
        self.labels = source.labels
        self.names, self._index = source.names, _Index(source.names)
        #: The columns that are not of an ordinary numeric type. `block` reads all others.
        self.irregular = source.irregular
        self.length = source.length
        self.rows: Indices | None = None
        #: What stands in for missing values, by column: a number, or the name of a level.
        self.fills: dict[str, float | str] = {}
        self._factors: dict[str, Factor] = {}
        self._columns: dict[str, pd.Series[Any]] = {}
        #: The whole columns that `gaps` has read.
        self._held: tuple[Block, _Index] | None = None

    def __contains__(self, name: object) -> bool:
        return name in self._index.positions

    def __len__(self) -> int:
        return self.length if self.rows is None else len(self.rows)

    def require(self, names: Sequence[str]) -> None:
        if names and self._index.find(tuple(names)) is None:
            raise unknown_column(next(name for name in names if name not in self), self.names)

    def gaps(self, names: Sequence[str], threads: int) -> dict[str, Mask]:
        """Where each of these distinct columns that has missing values has them, over all rows."""
        self.require(names)
        suspects = self.irregular.intersection(names) if self.irregular else set()
        if len(suspects) < len(names):
            plain = self.names
            if suspects or len(names) < len(plain):
                plain = tuple(sorted(set(names) - suspects, key=self._index.position))
            self._held = self._whole(plain), _Index(plain)
            suspects.update(plain[j] for j in self._held[0].nonfinite(threads))
        if not suspects:
            return {}
        gaps = {name: self.missing(name) for name in filter(suspects.__contains__, names)}
        return {name: gap for name, gap in gaps.items() if gap.any()}

    def block(self, names: tuple[str, ...]) -> Block:
        """Columns that are not `irregular`, without fills."""
        block = self._whole(names)
        return block if self.rows is None else block.take_rows(self.rows)

    def _whole(self, names: tuple[str, ...]) -> Block:
        if self._held is not None:
            held, index = self._held
            if (found := index.find(names)) is not None:
                return held.part(found)
        source, columns = self._source, self._index.find(names)
        if columns is None:
            self.require(names)
        assert columns is not None
        if len(columns) == 1:
            block: Block = Apart([source.array(columns[0])], names)
            return block if self.length >= LONG else Block(block.dense(), names)
        if self.length >= LONG and not source.together(columns):
            first = source.array(columns[0])
            # Columns that are not contiguous lie together, row by row.
            if first.flags.contiguous:
                return Apart([first, *map(source.array, columns[1:])], names)
        values = np.asarray(source.matrix(columns), np.float64)
        return Block(values if values.flags.aligned else values.copy(), names)

    def _series(self, name: str) -> pd.Series[Any]:
        """The whole column."""
        if name not in self._columns:
            self.require([name])
            self._columns[name] = self._source.series(self._index.position(name))
        return self._columns[name]

    def _whole_factor(self, name: str) -> Factor:
        if name not in self._factors:
            self.require([name])
            read = self._source.series if name in self.irregular else self._source.array
            self._factors[name] = Factor.of(name, read(self._index.position(name)))
        return self._factors[name]

    def _is_numeric(self, name: str) -> bool:
        column = self._series(name)
        if column.dtype.kind == "c":
            raise TypeError(f"Column {name!r} holds complex numbers.")
        if column.dtype.kind != "O" or column.dtype.name == "category":
            return column.dtype.kind in "fiub"
        levels = self._whole_factor(name).levels
        return all(map(is_real, levels))

    def missing(self, name: str) -> Mask:
        """Over the whole column."""
        column = self._series(name)
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in "fiub":
            values = column.to_numpy()
            return np.asarray(values != values)
        if column.dtype.kind in "OSU":
            return self._whole_factor(name).codes < 0
        return column.isna().to_numpy(dtype=bool)

    def was_missing(self, name: str) -> Floats:
        missing = self.missing(name)
        return (missing if self.rows is None else missing[self.rows]).astype(np.float64)

    def factor(self, name: str) -> Factor:
        factor = self._whole_factor(name)
        factor = factor if self.rows is None else factor.take(self.rows)
        if name in self.fills and (factor.codes < 0).any():
            codes = np.where(factor.codes < 0, np.int32(factor.count), factor.codes)
            return Factor(name, codes, [*factor.levels, MISSING_LEVEL])
        return factor

    def numbers(self, name: str) -> Floats | None:
        """The column as doubles, if it holds numbers."""
        if name not in self.irregular:
            values = self._whole((name,)).dense()[:, 0]
        elif not self._is_numeric(name):
            return None
        elif (column := self._series(name)).dtype.kind == "O":
            factor = self._whole_factor(name)
            values = np.array([*factor.levels, np.nan], dtype=np.float64)[factor.codes]
        else:
            values = column.to_numpy(dtype=np.float64, na_value=np.nan)
        values = values if self.rows is None else values[self.rows]
        return (
            np.where(np.isnan(values), self.fills[name], values) if name in self.fills else values
        )

    def numeric(self, names: tuple[str, ...], remedy: str) -> Block:
        """Columns that must all hold numbers, of whatever type."""
        if not self.irregular or self.irregular.isdisjoint(names):
            return self.block(names)
        columns = []
        for name in names:
            if (values := self.numbers(name)) is None:
                example = offender(self.factor(name).levels)
                raise ValueError(
                    f"Column {name!r} must hold numbers, but it holds {example!r}. {remedy}"
                )
            columns.append(values)
        return Block(np.array(columns).T, names)

    def variable(self, name: str, *, named: bool = True) -> Floats | Factor:
        """The column as a regressor. Unless the user `named` it, it must not be an identifier."""
        values = self.numbers(name)
        if values is not None:
            return values
        factor = self.factor(name)
        check_categories(factor, declared=self._series(name).dtype.name == "category", named=named)
        return factor

    def for_expression(self, name: str) -> pd.Series[Any]:
        """The column for a formula's arithmetic, in which small integers must not overflow."""
        import pandas as pd

        column = self._series(name)
        if column.dtype.kind in "bmM" and name not in self.fills:
            column = column if self.rows is None else column.iloc[self.rows]
            if column.dtype.kind != "b":
                return pd.Series(column.array)
            if not column.hasnans:
                return pd.Series(column.to_numpy(dtype=bool))
        values = self.numbers(name)
        if values is not None:
            return pd.Series(values)
        factor = self.factor(name)
        return pd.Series(np.array([*factor.levels, None], dtype=object)[factor.codes])


class _Index:
    """Finds names. Making a table of them takes as long as many searches, so it comes late."""

    def __init__(self, names: tuple[str, ...]) -> None:
        self._names, self._searches = names, 0

    @cached_property
    def positions(self) -> dict[str, int]:
        return dict(zip(self._names, range(len(self._names)), strict=True))

    def position(self, name: str) -> int:
        self._searches += 1
        return self._names.index(name) if self._searches < 8 else self.positions[name]

    def find(self, names: tuple[str, ...]) -> Sequence[int] | None:
        """The positions of all the names, as a range if they follow one another."""
        try:
            start = self.position(names[0])
            if self._names[start : start + len(names)] == names:
                return range(start, start + len(names))
            return list(map(self.positions.__getitem__, names))
        except (KeyError, ValueError):
            return None
