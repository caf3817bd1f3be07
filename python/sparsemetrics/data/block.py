"""Named columns, dense or sparse: the one form in which data reach an estimator."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias, overload

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .checks import check_size, suggestion

if TYPE_CHECKING:
    from scipy.sparse import csc_array

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]

#: Columns that are stacked are stored dense if more than this share of their entries is filled.
_DENSE_SHARE = 0.25
#: Columns of at least this many rows are cheaper to handle one by one than to copy together.
LONG = 4_000


class Numbered(Sequence[str]):
    """The names x0, x1, ..., made only when read. Wide data may never need most of them."""

    def __init__(self, prefix: str, numbers: Sequence[int]) -> None:
        self._prefix, self._numbers = prefix, numbers

    def take(self, positions: list[int]) -> Numbered:
        return Numbered(self._prefix, list(map(self._numbers.__getitem__, positions)))

    def __len__(self) -> int:
        return len(self._numbers)

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> list[str]: ...
    def __getitem__(self, index: int | slice) -> str | list[str]:
        if isinstance(index, slice):
            return [f"{self._prefix}{j}" for j in self._numbers[index]]
        return f"{self._prefix}{self._numbers[index]}"

    def __iter__(self) -> Iterator[str]:
        return iter(self[:])


class Block:
    """Doubles or singles in an aligned array, or doubles in a CSC matrix with sorted, distinct
    indices. A block is never changed, and may share memory with the user's data."""

    is_sparse = False

    def __init__(
        self, values: Any, names: Sequence[str], terms: Sequence[str] | None = None
    ) -> None:
        self.values, self.names = values, names
        #: The formula term or source column of each column, where they differ from the names.
        self.terms = terms
        self.rows: int = values.shape[0]
        self.width = len(names)
        self.is_sparse = not isinstance(values, np.ndarray)

    @staticmethod
    def empty(rows: int) -> Block:
        return Block(np.empty((rows, 0)), ())

    @property
    def sources(self) -> Sequence[str]:
        return self.names if self.terms is None else self.terms

    @property
    def entries(self) -> int:
        """How many numbers are stored."""
        return int(self.values.nnz) if self.is_sparse else self.rows * self.width

    def take(self, columns: Indices | Sequence[int], threads: int = 1) -> Block:
        """A copy of the given columns."""
        index = np.asarray(columns, dtype=np.intp)
        picks = index.tolist()
        terms = None if self.terms is None else [self.terms[j] for j in picks]
        names = self.names
        names = names.take(picks) if isinstance(names, Numbered) else [names[j] for j in picks]
        return Block(self._copied(index, threads), names, terms)

    def _copied(self, columns: Indices, threads: int) -> Any:
        # The core would first copy the whole of an array that is contiguous in neither direction.
        if self.is_sparse or self.values.itemsize not in self.values.strides:
            return self.values[:, columns]
        return _core.gather(self.values, columns.tolist(), threads)

    def part(self, columns: Sequence[int]) -> Block:
        """The given columns, which are not copied if that can be helped."""
        if not isinstance(columns, range) or self.terms is not None:
            return self.take(columns)
        span = slice(columns.start, columns.stop)
        return Block(self.values[:, span], self.names[span])

    def take_rows(self, rows: Indices) -> Block:
        """A copy of the given rows."""
        values = self.values[rows]
        if self.is_sparse:
            values.sort_indices()
        return Block(values, self.names, self.terms)

    def copy(self) -> Block:
        values = self.values.copy() if self.is_sparse else self.values.copy("K")
        return Block(values, self.names, self.terms)

    def dense(self) -> Floats:
        if not self.is_sparse:
            return np.asarray(self.values, np.float64)
        remedy = "absorb factors with many levels as fixed effects"
        check_size("Making these columns dense", self.rows, self.width, remedy)
        return np.asarray(self.values.toarray(order="F"))

    def columns(self) -> list[NDArray[Any]]:
        """Each column as a vector."""
        return list((self.dense() if self.is_sparse else self.values).T)

    def for_core(self) -> Any:
        return sparse_parts(self.values) if self.is_sparse else self.values

    def dense_for_core(self) -> Any:
        return self.dense() if self.is_sparse else self.for_core()

    def times(self, coef: Floats, threads: int = 1) -> Floats:
        """If dense, a row with NaN or infinity gives one, even where `coef` is zero."""
        return _core.combine(self.for_core(), coef, threads)

    def nonfinite(self, threads: int) -> list[int]:
        """The columns that hold NaN or infinity."""
        return _core.nonfinite(self.for_core(), threads)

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
        entries = values.data if self.is_sparse else values
        finite = np.isfinite(entries)
        if finite.all():
            return
        first = int(finite.argmin())
        if not self.is_sparse:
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


class Apart(Block):
    """Long columns of any numeric type that lie apart, as in a frame. The core reads them where
    they are, and they become one matrix only if something asks for it."""

    def __init__(
        self, parts: list[NDArray[Any]], names: Sequence[str], terms: Sequence[str] | None = None
    ) -> None:
        self._parts, self.names, self.terms = parts, names, terms
        self.rows, self.width = len(parts[0]), len(parts)

    @cached_property
    def values(self) -> Floats:
        if self.width == 1:
            return _doubles(self._parts[0])[:, None]
        return self._copied(np.arange(self.width), 1)

    def _copied(self, columns: Indices, threads: int) -> Floats:
        copy = np.array([self._parts[j] for j in columns], dtype=np.float64)
        return copy.reshape(len(columns), self.rows).T

    def part(self, columns: Sequence[int]) -> Block:
        return Apart([self._parts[j] for j in columns], [self.names[j] for j in columns])

    def take_rows(self, rows: Indices) -> Block:
        return Apart([part[rows] for part in self._parts], self.names, self.terms)

    def copy(self) -> Block:
        return self.take(range(self.width))

    def columns(self) -> list[NDArray[Any]]:
        return self._parts

    def for_core(self) -> Any:
        self._parts = list(map(_doubles, self._parts))
        return self._parts

    def nonfinite(self, threads: int) -> list[int]:
        real = [j for j, part in enumerate(self._parts) if part.dtype.kind == "f"]
        found = _core.nonfinite(self.part(real).for_core(), threads) if real else []
        return [real[k] for k in found]


def _doubles(column: NDArray[Any]) -> Floats:
    """Contiguous and aligned."""
    column = np.ascontiguousarray(column, np.float64)
    return column if column.flags.aligned else column.copy()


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
    """The blocks side by side. Neither a single one with columns nor long columns are copied."""
    parts = [block for block in blocks if block.width]
    if len(parts) <= 1:
        return parts[0] if parts else blocks[0]
    names = [name for part in parts for name in part.names]
    terms = [term for part in parts for term in part.sources]
    rows = parts[0].rows
    if sum(part.entries for part in parts) > _DENSE_SHARE * rows * len(names):
        if rows >= LONG:
            columns = [column for part in parts for column in part.columns()]
            if all(column.flags.contiguous for column in columns):
                return Apart(columns, names, terms)
        out, start = np.empty((rows, len(names)), order="F"), 0
        for part in parts:
            out[:, start : start + part.width] = part.dense()
            start += part.width
        return Block(out, names, terms)
    from scipy import sparse

    pieces = [piece for part in parts for piece in _as_sparse(part)]
    return Block(sparse.hstack(pieces, format="csc"), names, terms)


def _as_sparse(block: Block) -> Iterator[csc_array[np.float64]]:
    """Dense columns go a few at a time, which beats SciPy's conversion and can be stopped."""
    from scipy import sparse

    if block.is_sparse:
        yield block.values
        return
    step = max(100_000 // max(block.rows, 1), 1)
    for start in range(0, block.width, step):
        values = block.take(range(start, min(start + step, block.width))).dense().T
        filled = values != 0
        starts = np.append(0, filled.sum(axis=1).cumsum()).astype(np.int32)
        rows = np.broadcast_to(np.arange(block.rows, dtype=np.int32), filled.shape)[filled]
        yield sparse.csc_array((values[filled], rows, starts), shape=values.shape[::-1])
