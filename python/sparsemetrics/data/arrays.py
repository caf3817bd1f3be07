"""Whatever users pass as a matrix or a vector, as clean doubles. Nothing passed is modified."""

from __future__ import annotations

from typing import Any

import numpy as np

from .block import Block, Floats, Numbered
from .encoder import Encoder
from .factor import Factor
from .formula import column_terms
from .frame import Frame, is_frame, pandas_index

#: Row numbers are 32-bit in sparse matrices and factors.
MOST_ROWS = 2**31 - 2


def as_block(
    value: Any, label: str, prefix: str, *, candidate: bool = True
) -> tuple[Block, Encoder | None]:
    """The columns, and for a frame, how they were made. They may still hold NaN or infinity."""
    if type(value) is not np.ndarray:
        if is_frame(value):
            frame = Frame(value)
            encoder = Encoder(column_terms(frame.names, candidate=candidate))
            return encoder.encode(frame), encoder
        if hasattr(value, "tocsc"):
            matrix = _sparse(value, label)
            return Block(matrix, Numbered(prefix, matrix.shape[1])), None
    array = as_floats(value, label)
    if array.ndim == 1:
        name = getattr(value, "name", None)
        return Block(
            array[:, None], [name] if name and isinstance(name, str) else Numbered(prefix, 1)
        ), None
    if array.ndim != 2:
        raise ValueError(f"{label} must have rows and columns, but its shape is {array.shape}.")
    return Block(array, Numbered(prefix, array.shape[1])), None


def as_floats(value: Any, label: str) -> Floats:
    if type(value) is np.ndarray and value.dtype == np.float64 and value.flags.aligned:
        return value
    if value is None:
        raise TypeError(f"{label} is required.")
    if isinstance(value, np.ma.MaskedArray):
        value = value.astype(np.float64).filled(np.nan)
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{label} is not a rectangular array of numbers.") from error
    if array.dtype.kind in "OSUT" and array.ndim:
        frame = Frame({label: array.ravel()})
        numbers = frame.numbers(label)
        if numbers is None:
            frame.variable(label)
            example = next(x for x in frame.factor(label).levels if not isinstance(x, (int, float)))
            raise ValueError(f"{label} must hold numbers, but it holds {example!r}.")
        return numbers.reshape(array.shape)
    if array.dtype.kind not in "fiub":
        found = f"{array.dtype} values" if array.ndim else type(value).__name__
        raise TypeError(f"{label} must hold real numbers, not {found}.")
    return np.require(array, np.float64, "A")


def as_vector(value: Any, label: str) -> Floats:
    return np.ascontiguousarray(_flat(as_floats(value, label), label))


def as_factor(value: Any, label: str) -> Factor:
    """Labels of any type, of which none is missing."""
    name = getattr(value, "name", None)
    keep_type = pandas_index(value) is not None and value.ndim == 1
    factor = Factor.of(
        name if name and isinstance(name, str) else label,
        value if keep_type else _flat(np.asarray(value), label),
    )
    if factor.codes.min(initial=0) < 0:
        raise ValueError(
            f"{label} has a missing value in row {factor.codes.argmin()} (rows count from 0)."
        )
    return factor


def check_rows(sizes: dict[str, int], inputs: dict[str, Any]) -> None:
    """All inputs must have as many rows as the first, and pandas ones the same index."""
    (first, rows), *others = sizes.items()
    for label, size in others:
        if size != rows:
            raise ValueError(f"{first} has {rows:,} rows, but {label} has {size:,}.")
    if not 2 <= rows <= MOST_ROWS:
        raise ValueError(f"{first} has {rows:,} rows, but a fit needs from 2 to {MOST_ROWS:,}.")
    indexes = [
        (label, index)
        for label, value in inputs.items()
        if (index := pandas_index(value)) is not None
    ]
    for label, index in indexes[1:]:
        if not index.equals(indexes[0][1]):
            raise ValueError(
                f"{indexes[0][0]} and {label} have different indexes, so their rows may not match. "
                "Align them, or pass .to_numpy() to match rows by position."
            )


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
