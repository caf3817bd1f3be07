"""Named columns, dense or sparse: the one form in which data reach an estimator."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

from .checks import check_size, suggestion

if TYPE_CHECKING:
    import pandas as pd
    from scipy.sparse import csc_array

T = TypeVar("T")
Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
Storage: TypeAlias = "Floats | csc_array[np.float64]"

#: Columns that are stacked are stored dense if more than this share of their entries is filled.
_DENSE_SHARE = 0.25


class Made(Sequence[T]):
    """`make` of each key, called only when it is read. Wide data may never need most of them."""

    def __init__(self, make: Callable[[Any], T], keys: Sequence[Any]) -> None:
        self._make, self._keys = make, keys

    def __len__(self) -> int:
        return len(self._keys)

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> list[T]: ...
    def __getitem__(self, index: int | slice) -> T | list[T]:
        if isinstance(index, slice):
            return list(map(self._make, self._keys[index]))
        return self._make(self._keys[index])

    def __iter__(self) -> Iterator[T]:
        return map(self._make, self._keys)


def numbered(prefix: str, length: int) -> Made[str]:
    """The names x0, x1, ..."""
    return Made(f"{prefix}{{}}".format, range(length))


@dataclass(frozen=True)
class Block:
    """Doubles in an aligned array, or in a CSC matrix with sorted, distinct indices."""

    values: Storage
    names: Sequence[str]
    #: The formula term or source column of each column, where they differ from the names.
    terms: Sequence[str] | None = None

    @staticmethod
    def empty(rows: int) -> Block:
        return Block(np.empty((rows, 0)), ())

    @property
    def width(self) -> int:
        return len(self.names)

    @property
    def rows(self) -> int:
        return int(self.values.shape[0])

    @property
    def sources(self) -> Sequence[str]:
        return self.names if self.terms is None else self.terms

    def take(self, columns: Indices | Sequence[int]) -> Block:
        """A copy of the given columns."""
        index = np.asarray(columns, dtype=np.intp)
        picks = index.tolist()
        terms = None if self.terms is None else [self.terms[j] for j in picks]
        return Block(self.values[:, index], [self.names[j] for j in picks], terms)

    def take_rows(self, rows: Indices) -> Block:
        """A copy of the given rows, which are in increasing order."""
        return Block(self.values[rows], self.names, self.terms)

    def copy(self) -> Block:
        values = self.values
        return Block(
            values.copy("K") if isinstance(values, np.ndarray) else values.copy(),
            self.names,
            self.terms,
        )

    def dense(self) -> Floats:
        if isinstance(self.values, np.ndarray):
            return self.values
        remedy = "absorb factors with many levels as fixed effects"
        check_size("Making these columns dense", self.rows, self.width, remedy)
        return self.values.toarray(order="F")

    def times(self, coef: Floats) -> Floats:
        return np.asarray(self.values @ coef)

    def for_core(self) -> Any:
        return self.values if isinstance(self.values, np.ndarray) else sparse_parts(self.values)

    def locate(self, wanted: Any, argument: str) -> Indices:
        """The columns meant by one or more names, terms or positions, in increasing order."""
        positions = self._positions
        found: set[int] = set()
        for item in as_list(wanted):
            if isinstance(item, (int, np.integer)) and not isinstance(item, bool):
                if not 0 <= item < self.width:
                    raise ValueError(
                        f"{argument} has position {item}, but there are {self.width} columns."
                    )
                found.add(int(item))
            elif not isinstance(item, str):
                raise TypeError(f"{argument} takes column names or positions, not {item!r}.")
            elif item in positions:
                found |= positions[item]
            else:
                raise ValueError(
                    f"{argument} names {item!r}, which is not among the columns."
                    + suggestion(item, positions)
                )
        return np.array(sorted(found), dtype=np.intp)

    @cached_property
    def _positions(self) -> dict[str, set[int]]:
        positions: dict[str, set[int]] = {}
        for j, labels in enumerate(zip(self.names, self.sources, strict=True)):
            for label in labels:
                positions.setdefault(label, set()).add(j)
        return positions

    def require_finite(self, label: str, rows: Indices | None = None) -> None:
        """Name the first NaN or infinity. `rows` holds the user's number for each row."""
        values = self.values
        entries = values if isinstance(values, np.ndarray) else values.data
        finite = np.isfinite(entries)
        if finite.all():
            return
        first = int(finite.argmin())
        if isinstance(values, np.ndarray):
            row, column = divmod(first, self.width)
        else:
            row, column = (
                int(values.indices[first]),
                int(np.searchsorted(values.indptr, first, "right")) - 1,
            )
        found = "a missing value (NaN)" if np.isnan(entries.flat[first]) else "an infinite value"
        place = "" if self.names[column] == label else f", column {self.names[column]!r}"
        raise ValueError(
            f"{label} has {found} in row {row if rows is None else rows[row]}{place} "
            "(rows count from 0). Remove the row or fill the value in."
        )


def as_list(value: Any) -> list[Any]:
    """None, one item or several as a list."""
    if value is None:
        return []
    if isinstance(value, np.ndarray):
        return list(value.ravel().tolist())
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def sparse_parts(matrix: csc_array[np.float64]) -> Any:
    indices = np.ascontiguousarray(matrix.indices, dtype=np.int32).view(np.uint32)
    return (
        matrix.shape[0],
        matrix.indptr.astype(np.uintp),
        indices,
        np.ascontiguousarray(matrix.data),
    )


def stack(blocks: Sequence[Block]) -> Block:
    """The blocks side by side. A single one with columns is not copied."""
    parts = [block for block in blocks if block.width]
    if len(parts) <= 1:
        return parts[0] if parts else blocks[0]
    names = [name for part in parts for name in part.names]
    terms = [term for part in parts for term in part.sources]
    rows = parts[0].rows
    if sum(part.values.size for part in parts) > _DENSE_SHARE * rows * len(names):
        out, start = np.empty((rows, len(names)), order="F"), 0
        for part in parts:
            out[:, start : start + part.width] = part.dense()
            start += part.width
        return Block(out, names, terms)
    from scipy import sparse

    return Block(
        sparse.hstack([sparse.csc_array(part.values) for part in parts], format="csc"), names, terms
    )


def series(values: Floats, names: Sequence[str], name: str) -> pd.Series[float]:
    """A copy of `values` by name. Pandas loads here, when a result is first read."""
    import pandas as pd

    return pd.Series(values, index=list(names), name=name, dtype=float, copy=True)


def table(
    columns: dict[str, Any], index: Sequence[Any] | None = None, label: str = "term"
) -> pd.DataFrame:
    import pandas as pd

    return pd.DataFrame(columns, index=None if index is None else pd.Index(list(index), name=label))
