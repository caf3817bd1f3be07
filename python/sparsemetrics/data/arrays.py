"""Whatever users pass as a matrix or a vector, as clean numbers. Nothing passed is modified."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .block import Block, Floats, Numbered
from .checks import count
from .encoder import Encoder
from .factor import Factor
from .frame import Frame, is_real
from .sources import is_frame, pandas_index
from .terms import run_of

#: Row numbers are 32-bit in sparse matrices and factors.
MOST_ROWS = 2**31 - 2


def as_block(
    value: Any, label: str, prefix: str, *, candidate: bool = True
) -> tuple[Block, Encoder | None]:
    """The columns, and for a frame, how they were made. They may still hold NaN or infinity."""
    if type(value) is np.ndarray:
        if value.ndim == 2 and value.dtype == np.float32 and value.flags.aligned:
            return Block(value, Numbered(prefix, range(value.shape[1]))), None
    else:
        if is_frame(value):
            frame = Frame(value)
            encoder = Encoder([run_of(frame.names, candidate=candidate, implicit=True)])
            return encoder.encode(frame), encoder
        if hasattr(value, "tocsc"):
            matrix = _sparse(value, label)
            return Block(matrix, Numbered(prefix, range(matrix.shape[1]))), None
    array = as_floats(value, label)
    if array.ndim == 1:
        return Block(array[:, None], [name_of(value, f"{prefix}0")]), None
    if array.ndim != 2:
        raise ValueError(f"{label} must have rows and columns, but its shape is {array.shape}.")
    return Block(array, Numbered(prefix, range(array.shape[1]))), None


def as_floats(value: Any, label: str) -> Floats:
    if type(value) is np.ndarray and value.dtype == np.float64 and value.flags.aligned:
        return value
    if value is None:
        raise TypeError(f"{label} is required.")
    array = _as_array(value, label)
    if array.dtype.kind in "OSUT" and array.ndim:
        frame = Frame({label: array.ravel()})
        numbers = frame.numbers(label)
        if numbers is None:
            frame.variable(label)
            example = next(x for x in frame.factor(label).levels if not is_real(x))
            raise ValueError(f"{label} must hold numbers, but it holds {example!r}.")
        return numbers.reshape(array.shape)
    if array.dtype.kind not in "fiub":
        found = f"{array.dtype} values" if array.ndim else type(value).__name__
        raise TypeError(f"{label} must hold real numbers, not {found}.")
    return np.require(array, np.float64, "A")


def as_vector(value: Any, label: str) -> Floats:
    return np.ascontiguousarray(_flat(as_floats(value, label), label))


def as_labels(value: Any, label: str) -> Factor:
    keep_type = pandas_index(value) is not None and value.ndim == 1
    labels = value if keep_type else _flat(_as_array(value, label), label)
    return Factor.of(name_of(value, label), labels)


def as_factor(value: Any, label: str) -> Factor:
    """Labels of any type, of which none is missing."""
    factor = as_labels(value, label)
    if factor.codes.min(initial=0) < 0:
        raise ValueError(
            f"{label} has a missing value in row {factor.codes.argmin()} (rows count from 0)."
        )
    return factor


def name_of(value: Any, default: str) -> str:
    name = getattr(value, "name", None)
    return name if name and isinstance(name, str) else default


def check_rows(inputs: Sequence[tuple[str, int | Floats | Factor | None, Any]]) -> int:
    """The number of rows, which all inputs must share, as pandas ones must share their index.

    Each input is its label, its size or what it was read as, if anything, and what was passed.
    """
    (first, rows), *others = [
        (label, read if isinstance(read, int) else len(read))
        for label, read, _ in inputs
        if read is not None
    ]
    for label, size in others:
        if size != rows:
            raise ValueError(f"{first} has {count(rows, 'row')}, but {label} has {size:,}.")
    if not 2 <= rows <= MOST_ROWS:
        raise ValueError(f"{first} has {count(rows, 'row')}, but a fit needs 2 to {MOST_ROWS:,}.")
    check_indexes([(label, value) for label, _, value in inputs if value is not None])
    return rows


def check_indexes(inputs: Sequence[tuple[str, Any]]) -> None:
    indexes = [
        (label, index) for label, value in inputs if (index := pandas_index(value)) is not None
    ]
    for label, index in indexes[1:]:
        if not index.equals(indexes[0][1]):
            raise ValueError(
                f"{indexes[0][0]} and {label} have different indexes, so their rows may not match. "
                "Align them, or pass .to_numpy() to match rows by position."
            )


def _as_array(value: Any, label: str) -> Any:
    """Masked entries become missing values."""
    if isinstance(value, np.ndarray) and hasattr(value, "mask"):
        gap: Any = np.nan if value.dtype.kind in "fiub" else None
        return np.where(value.mask, gap, np.asarray(value))
    try:
        return np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{label} is not a rectangular array.") from error


def _flat(array: Any, label: str) -> Any:
    if array.ndim == 2 and array.shape[1] == 1:
        return array[:, 0]
    if array.ndim != 1:
        raise ValueError(
            f"{label} must have one value for each row, but its shape is {array.shape}."
        )
    return array


def _sparse(value: Any, label: str) -> Any:
    from scipy import sparse

    if value.ndim != 2 or value.dtype.kind not in "fiub":
        raise TypeError(f"{label} must be a two-dimensional matrix of real numbers.")
    if value.shape[0] > MOST_ROWS:
        raise ValueError(f"{label} has {value.shape[0]:,} rows, past the limit of {MOST_ROWS:,}.")
    # Repeated entries add up as doubles, and in a copy.
    matrix = sparse.csc_array(value if value.dtype == np.float64 else value.astype(np.float64))
    if not (value if value.format == "csc" else matrix).has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix
