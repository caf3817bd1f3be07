"""A pandas, polars or Arrow frame, read one column at a time as numbers or as a factor."""

from __future__ import annotations

import datetime
import decimal
import functools
import numbers
import re
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .block import Floats, Indices, Mask
from .checks import listing, unknown_column
from .factor import Factor

if TYPE_CHECKING:
    import pandas as pd

_NUMBER = re.compile(r"[-+\u2212(<>$€£¥\s]*[.,]?\d[\d.,'\s]*([eE][-+]?\d+)?[%)$€£¥\s]*")
_DATE = re.compile(r"\d{1,4}([-/.])(\d{1,2}|[A-Za-z]{3})\1\d{1,4}([T ].*)?|\d\d[a-z]{3}\d{4}")
#: Text with more levels than this is taken for an identifier, unless the formula names it.
_MOST_LEVELS = 200
#: The level of a factor's missing values, where those are filled in.
MISSING_LEVEL = "(missing)"


def is_real(value: object) -> bool:
    return isinstance(value, (numbers.Real, decimal.Decimal, np.bool_))


def is_frame(value: object) -> bool:
    # The type is asked first, because a lazy frame works, and warns, to list its columns.
    return hasattr(type(value), "columns") or hasattr(value, "columns")


def pandas_index(value: object) -> pd.Index[Any] | None:
    pandas = sys.modules.get("pandas")
    if pandas is not None and isinstance(value, (pandas.Series, pandas.DataFrame)):
        return value.index  # type: ignore[no-any-return]
    return None


class Frame:
    """Reads only the rows `rows`, once they are set, and each column only once."""

    def __init__(self, data: Any) -> None:
        import pandas as pd

        if isinstance(data, Mapping):
            try:
                data = pd.DataFrame(dict(data))
            except ValueError as error:
                raise ValueError("The data must map names to columns of equal length.") from error
        self.index = pandas_index(data)
        if not isinstance(data, pd.DataFrame):
            if not is_frame(data):
                raise TypeError(f"A formula needs a data frame, not {type(data).__name__}.")
            import narwhals

            try:
                data = narwhals.from_native(data)
            except narwhals.exceptions.DuplicateError as error:
                raise ValueError("The data have duplicate column names. Rename them.") from error
            data = data.collect() if isinstance(data, narwhals.LazyFrame) else data
        self._data = data
        labels = list(data.columns) if self.index is None else data.columns.tolist()
        self._labels = dict(zip(map(str, labels), labels, strict=True))
        if len(self._labels) < len(labels):
            repeated = [name for name, times in Counter(map(str, labels)).items() if times > 1]
            raise ValueError(
                f"The data have duplicate column names: {listing(repeated)}. Rename them."
            )
        self.length = len(data)
        self.rows: Indices | None = None
        #: What stands in for missing values, by column: a number, or the name of a level.
        self.fills: dict[str, float | str] = {}
        self._factors: dict[str, Factor] = {}
        self._columns: dict[str, pd.Series[Any]] = {}

    @property
    def names(self) -> list[str]:
        return list(self._labels)

    @property
    def labels(self) -> list[Any]:
        """The names as the data have them, which need not be text."""
        return list(self._labels.values())

    def __contains__(self, name: object) -> bool:
        return name in self._labels

    def __len__(self) -> int:
        return self.length if self.rows is None else len(self.rows)

    def require(self, name: str) -> None:
        if name not in self._labels:
            raise unknown_column(name, self._labels)

    def plain(self, names: Sequence[str]) -> list[bool]:
        """Which columns are of an ordinary numeric type, so that `matrix` reads them together."""
        return list(map(self._is_plain.__getitem__, names))

    def all_plain(self, names: Sequence[str]) -> bool:
        """Whether the data have all of these columns, and all are `plain`."""
        return all(map(self._is_plain.get, names))

    @functools.cached_property
    def _is_plain(self) -> dict[str, bool]:
        if self.index is None:
            plain = [kind.is_float() or kind.is_integer() for kind in self._data.schema.values()]
        else:
            plain = [
                isinstance(kind, np.dtype) and kind.kind in "fiub"
                for kind in self._data.dtypes.tolist()
            ]
        return dict(zip(self._labels, plain, strict=True))

    def matrix(self, names: Sequence[str]) -> Floats:
        """Columns that are `plain`, without fills."""
        if len(names) <= 4 or all(name in self._columns for name in names):
            columns = [self._series(name).to_numpy(np.float64) for name in names]
            values = columns[0][:, None] if len(columns) == 1 else np.array(columns).T
        else:
            whole = list(names) == self.names
            part = self._data if whole else self._data[[self._labels[name] for name in names]]
            values = part.to_numpy() if self.index is None else part.to_numpy(dtype=np.float64)
        return np.require(values if self.rows is None else values[self.rows], np.float64, "A")

    def _series(self, name: str) -> pd.Series[Any]:
        """The whole column."""
        if name not in self._columns:
            self.require(name)
            column = self._data[self._labels[name]]
            self._columns[name] = column if self.index is not None else _to_pandas(column)
        return self._columns[name]

    def _whole_factor(self, name: str) -> Factor:
        if name not in self._factors:
            self._factors[name] = Factor.of(name, self._series(name))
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
        if not self._is_numeric(name):
            return None
        column = self._series(name)
        if column.dtype.kind == "O":
            factor = self._whole_factor(name)
            values = np.array([*factor.levels, np.nan], dtype=np.float64)[factor.codes]
        else:
            values = column.to_numpy(dtype=np.float64, na_value=np.nan)
        values = values if self.rows is None else values[self.rows]
        return (
            np.where(np.isnan(values), self.fills[name], values) if name in self.fills else values
        )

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


def _to_pandas(column: Any) -> pd.Series[Any]:
    import narwhals
    import pandas as pd

    if column.dtype == narwhals.Enum:
        return pd.Series(
            pd.Categorical(column.to_numpy(), categories=list(column.dtype.categories))
        )
    values = column.to_numpy()
    if column.dtype == narwhals.Categorical:
        return pd.Series(pd.Categorical(column.cast(narwhals.String).to_numpy()))
    return pd.Series(values, dtype=values.dtype, copy=False)


def check_categories(factor: Factor, *, declared: bool, named: bool) -> None:
    """Refuse to make dummies of what are really numbers, dates or identifiers."""
    name, levels = factor.name, factor.levels
    as_factor = (
        f"write C({name if name.isidentifier() else f'`{name}`'}) in a formula to get dummies"
    )
    if not declared:
        dates = (datetime.date, datetime.time, datetime.timedelta)
        dated = [x for x in levels if isinstance(x, dates) or _DATE.fullmatch(str(x))]
        if 2 * len(dated) > len(levels):
            raise ValueError(
                f"Column {name!r} holds dates or times, such as {str(dated[0])!r}. "
                f"Leave it out, convert it to a number, or {as_factor}."
            )
        numeric = [x for x in levels if _NUMBER.fullmatch(str(x))]
        if numeric and 2 * len(numeric) >= len(levels):
            example = next((x for x in levels if not _parses(x)), numeric[0])
            raise ValueError(
                f"Column {name!r} holds numbers as text, such as {example!r}. Convert it to "
                f"numbers, with missing values as NaN, or {as_factor}."
            )
    many = len(levels) > _MOST_LEVELS or len(levels) > max(10, len(factor.codes) / 2)
    if many and not named:
        raise ValueError(
            f"Column {name!r} has {len(levels):,} different values, such as {levels[0]!r}, and "
            f"looks like an identifier. Leave it out, or {as_factor}."
        )


def _parses(value: Any) -> bool:
    try:
        float(value)
    except (TypeError, ValueError):
        return False
    return True
