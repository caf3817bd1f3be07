"""Each library's frame behind the few operations that reading needs. Columns go by position."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .checks import listing

if TYPE_CHECKING:
    import pandas as pd

_NUMPY_NUMBERS = frozenset(type(np.dtype(code)) for code in "?efd" + np.typecodes["AllInteger"])
_POLARS_NUMBERS = frozenset(
    ["Float32", "Float64", *(f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64))]
)
_WIDE, _SMALL = 2000, 4000


def is_frame(value: object) -> bool:
    # The type is asked first, because a lazy frame works, and warns, to list its columns.
    return hasattr(type(value), "columns") or hasattr(value, "columns")


def pandas_index(value: object) -> pd.Index[Any] | None:
    pandas = sys.modules.get("pandas")
    if pandas is not None and isinstance(value, (pandas.Series, pandas.DataFrame)):
        return value.index  # type: ignore[no-any-return]
    return None


def _others(items: Sequence[object], kinds: set[type] | frozenset[type]) -> list[int]:
    """The positions of the items that are of none of these types."""
    if kinds.issuperset(map(type, items)):
        return []
    return [j for j, item in enumerate(items) if type(item) not in kinds]


def _picks(columns: Sequence[int]) -> Any:
    return slice(columns.start, columns.stop) if isinstance(columns, range) else columns


class Pandas:
    """Numbers are read from the frame's blocks: its arrays of columns by rows.

    pandas offers no public way to them. A frame from a file has one for each column, and then
    `to_numpy` takes longer than a fit. The requirement on pandas stops at its next major version.
    """

    def __init__(self, data: pd.DataFrame) -> None:
        self._data, self.length = data, len(data.index)
        self._manager: Any = data._mgr
        blocks = self._manager.blocks
        self._blocks: list[Any] = [block.values for block in blocks]
        self.labels: list[Any] = data.columns.tolist()
        self.names = names = tuple(map(str, self.labels))
        if len(set(names)) < len(names):
            repeated = [name for name, times in Counter(names).items() if times > 1]
            raise ValueError(
                f"The data have duplicate column names: {listing(repeated)}. Rename them."
            )
        odd = _others([values.dtype for values in self._blocks], _NUMPY_NUMBERS)
        #: The columns that are not of an ordinary numeric type.
        self.irregular = {names[j] for k in odd for j in blocks[k].mgr_locs.as_array.tolist()}

    def together(self, columns: Sequence[int]) -> bool:
        """Whether the columns seem to lie side by side in one block."""
        homes, places = self._manager.blknos, self._manager.blklocs
        first, last = columns[0], columns[-1]
        return bool(
            homes[first] == homes[last] and places[last] - places[first] + 1 == len(columns)
        )

    def matrix(self, columns: Sequence[int]) -> NDArray[Any]:
        """Ordinary numbers, without a copy if the frame holds them together."""
        picks = _picks(columns)
        homes, places = self._manager.blknos[picks], self._manager.blklocs[picks]
        # A run of columns ends where the next is not its neighbour in one block.
        last = np.ones(len(homes), dtype=bool)
        last[:-1] = (homes[1:] != homes[:-1]) | (places[1:] != places[:-1] + 1)
        runs = [self._blocks[home] for home in homes[last].tolist()]
        if sum(map(len, runs)) > len(homes):
            sizes, ends = np.diff(last.nonzero()[0], prepend=-1), places[last] + 1
            spans = map(slice, (ends - sizes).tolist(), ends.tolist())
            runs = [block[span] for block, span in zip(runs, spans, strict=True)]
        return (runs[0] if len(runs) == 1 else np.concatenate(runs, dtype=np.float64)).T

    def array(self, column: int) -> NDArray[Any]:
        """Ordinary numbers, with NaN for those that are missing."""
        home, place = self._manager.blknos[column], self._manager.blklocs[column]
        return self._blocks[home][place]  # type: ignore[no-any-return]

    def series(self, column: int) -> pd.Series[Any]:
        return self._data[self.labels[column]]  # type: ignore[no-any-return]


class Polars:
    def __init__(self, data: Any) -> None:
        self._data = data
        self.labels: list[Any] = data.columns
        self.names: tuple[str, ...] = tuple(self.labels)
        self.length: int = data.height
        names = self.labels
        if len(names) > _WIDE and self.length:
            # One row clears most columns, much faster than listing their types would.
            data = data[:, _others(data.row(0), {float, int})]
            names = data.columns
        kinds = data.dtypes
        numbers = {kind for kind in set(map(type, kinds)) if kind.__name__ in _POLARS_NUMBERS}
        self.irregular = {names[j] for j in _others(kinds, numbers)}

    def together(self, columns: Sequence[int]) -> bool:
        return False

    def matrix(self, columns: Sequence[int]) -> NDArray[Any]:
        data, width = self._data, len(self.names)
        if len(columns) <= 4 < width:
            return np.array([self.array(j) for j in columns], dtype=np.float64).T
        # polars copies by columns on its threads, which take longer to wake than a small copy.
        order = "c" if self.length * width < _SMALL else "fortran"
        # Selecting most of the columns takes longer than reading them all.
        if 2 * len(columns) > width and not self.irregular:
            return np.asarray(data.to_numpy(order=order)[:, _picks(columns)])
        return np.asarray(data[:, columns].to_numpy(order=order))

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
