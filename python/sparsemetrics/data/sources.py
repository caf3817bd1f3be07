"""Each library's frame behind the few operations that reading needs. Columns go by position."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import pandas as pd

_NUMPY_NUMBERS = frozenset(type(np.dtype(code)) for code in "?efd" + np.typecodes["AllInteger"])
_POLARS_NUMBERS = frozenset(
    ["Float32", "Float64", *(f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64))]
)


def is_frame(value: object) -> bool:
    # The type is asked first, because a lazy frame works, and warns, to list its columns.
    return hasattr(type(value), "columns") or hasattr(value, "columns")


def pandas_index(value: object) -> pd.Index[Any] | None:
    pandas = sys.modules.get("pandas")
    if pandas is not None and isinstance(value, (pandas.Series, pandas.DataFrame)):
        return value.index  # type: ignore[no-any-return]
    return None


def _irregular(dtypes: list[Any], is_ordinary: Callable[[type], bool]) -> list[int]:
    odd = {kind for kind in set(map(type, dtypes)) if not is_ordinary(kind)}
    return [j for j, dtype in enumerate(dtypes) if type(dtype) in odd] if odd else []


class Pandas:
    def __init__(self, data: pd.DataFrame) -> None:
        self._data = data
        self.labels: list[Any] = data.columns.tolist()
        self.length = len(data.index)

    def irregular(self) -> list[int]:
        """The columns that are not of an ordinary numeric type."""
        return _irregular(self._data.dtypes.tolist(), _NUMPY_NUMBERS.__contains__)

    def matrix(self, columns: Sequence[int]) -> NDArray[Any]:
        """Ordinary numbers, without a copy if the frame holds them together."""
        part = self._data
        if columns != range(len(self.labels)):
            consecutive = isinstance(columns, range)
            part = part.iloc[
                :, slice(columns[0], columns[-1] + 1) if consecutive else list(columns)
            ]
        return part.to_numpy(np.float64)

    def array(self, column: int) -> NDArray[Any]:
        """Ordinary numbers, with NaN for those that are missing."""
        return np.asarray(self.series(column).array)

    def series(self, column: int) -> pd.Series[Any]:
        return self._data[self.labels[column]]  # type: ignore[no-any-return]


class Polars:
    def __init__(self, data: Any) -> None:
        self._data = data
        self.labels: list[Any] = data.columns
        self.length: int = data.height

    def irregular(self) -> list[int]:
        return _irregular(self._data.dtypes, lambda kind: kind.__name__ in _POLARS_NUMBERS)

    def matrix(self, columns: Sequence[int]) -> NDArray[Any]:
        whole = columns == range(len(self.labels))
        return np.asarray((self._data if whole else self._data[:, columns]).to_numpy())

    def array(self, column: int) -> NDArray[Any]:
        return np.asarray(self._data.to_series(column).to_numpy())

    def series(self, column: int) -> pd.Series[Any]:
        import pandas as pd

        values, polars = self._data.to_series(column), sys.modules["polars"]
        if values.dtype == polars.Categorical:
            text = values.cast(polars.String)
            values = text.cast(polars.Enum(text.unique().drop_nulls().sort()))
        if values.dtype == polars.Enum:
            codes = values.to_physical().cast(polars.Int32).fill_null(-1).to_numpy()
            return pd.Series(pd.Categorical.from_codes(codes, values.dtype.categories.to_list()))
        array = values.to_numpy()
        return pd.Series(array, dtype=array.dtype, copy=False)


def source_of(data: Any) -> Pandas | Polars:
    """Any other kind of frame is first made one of these."""
    polars = sys.modules.get("polars")
    if polars is not None and isinstance(data, (polars.DataFrame, polars.LazyFrame)):
        return Polars(data if isinstance(data, polars.DataFrame) else data.collect())
    import pandas as pd

    if isinstance(data, pd.DataFrame):
        return Pandas(data)
    if isinstance(data, Mapping):
        try:
            return Pandas(pd.DataFrame(dict(data), copy=False))
        except ValueError as error:
            raise ValueError("The data must map names to columns of equal length.") from error
    if not is_frame(data):
        raise TypeError(f"A formula needs a data frame, not {type(data).__name__}.")
    import narwhals

    try:
        table = narwhals.from_native(data)
    except narwhals.exceptions.DuplicateError as error:
        raise ValueError("The data have duplicate column names. Rename them.") from error
    return Pandas((table.collect() if isinstance(table, narwhals.LazyFrame) else table).to_pandas())
