"""Categorical variables as integer codes: factors, fixed effects, clusters and folds."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .block import Floats, Indices, Mask

if TYPE_CHECKING:
    from scipy.sparse import csc_array


@dataclass(frozen=True)
class Factor:
    name: str
    #: The position of each row's level, or -1 where it is missing.
    codes: NDArray[np.int32]
    #: Every level occurs. Those of an interaction are tuples.
    levels: Sequence[Any]

    @staticmethod
    def of(name: str, values: Any) -> Factor:
        """Levels are sorted, or for a categorical, in its order.

        Text is stripped of surrounding space, and blank text is missing, as it is in Stata.
        """
        dtype = getattr(values, "dtype", None)
        if isinstance(dtype, np.dtype) and dtype.kind in "fiub":
            return _of_numbers(name, np.asarray(values))
        import pandas as pd

        try:
            if isinstance(dtype, pd.CategoricalDtype):
                found, uniques = getattr(values, "array", values).codes, dtype.categories
            else:
                found, uniques = pd.factorize(pd.Series(values, copy=False), sort=True)
        except (TypeError, ValueError, NotImplementedError) as error:
            raise TypeError(
                f"{name} must hold numbers or labels, one in each row and all of one kind."
            ) from error
        codes, levels = found.astype(np.int32), [_plain(level) for level in uniques.tolist()]
        tidied = [_tidy(level) if isinstance(level, str) else level for level in levels]
        if tidied != levels:
            merged = Factor.of(name, pd.Series(tidied, dtype=object))
            codes, levels = np.append(merged.codes, np.int32(-1))[codes], list(merged.levels)
        return _compact(name, codes, levels)

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def count(self) -> int:
        return len(self.levels)

    def take(self, rows: Indices) -> Factor:
        return _compact(self.name, self.codes[rows], self.levels)

    def for_core(self) -> tuple[NDArray[np.uint32], int]:
        return self.codes.view(np.uint32), self.count

    def sums(self, values: Floats) -> Floats:
        return np.bincount(self.codes, values, self.count).astype(np.float64, copy=False)

    def singletons(self) -> Mask | None:
        """The rows that are alone in their level, if there are any."""
        for part in _samples(self.codes):
            if (sizes := np.bincount(part, minlength=self.count)).min() > 1:
                return None
        return np.asarray((sizes == 1)[self.codes])

    def nested_in(self, other: Factor) -> bool:
        """Whether each level lies within a single level of `other`."""
        parent = np.empty(self.count, dtype=np.int32)
        parent[self.codes] = other.codes
        return bool((parent[self.codes] == other.codes).all())

    def dummies(self, values: Floats | None = None) -> csc_array[np.float64]:
        """One column for each level, holding `values`, or ones, in its rows."""
        return indicators(self.codes, self.count, values)

    def recode(self, levels: Sequence[Any]) -> NDArray[np.int32]:
        """The codes under the levels of the data that a model was fitted to."""
        known = {level: k for k, level in enumerate(levels)}
        unseen = [level for level in self.levels if level not in known]
        if unseen:
            raise ValueError(
                f"{self.name} has the level {unseen[0]!r}, which the fit has not seen."
            )
        return np.array([*(known[level] for level in self.levels), -1], dtype=np.int32)[self.codes]


def indicators(
    codes: NDArray[np.int32], count: int, values: Floats | None
) -> csc_array[np.float64]:
    """One entry in each row, in the column that `codes` gives, unless that is `count`."""
    from scipy import sparse

    rows = len(codes)
    entries = np.ones(rows) if values is None else values
    starts = np.arange(rows + 1, dtype=np.int32)
    full = sparse.csr_array((entries, codes, starts), shape=(rows, count + 1)).tocsc()
    end = full.indptr[count]
    return sparse.csc_array(
        (full.data[:end], full.indices[:end], full.indptr[:-1]), shape=(rows, count)
    )


def cross(factors: Sequence[Factor]) -> Factor:
    """The combinations of levels that occur, sorted by the first factor, then the next."""
    if len(factors) == 1:
        return factors[0]
    codes, levels = factors[0].codes, [(level,) for level in factors[0].levels]
    for factor in factors[1:]:
        pairs = Factor.of("", codes.astype(np.int64) * factor.count + factor.codes)
        split = (divmod(pair, factor.count) for pair in pairs.levels)
        codes, levels = pairs.codes, [(*levels[a], factor.levels[b]) for a, b in split]
    return Factor("^".join(factor.name for factor in factors), codes, levels)


def _of_numbers(name: str, values: NDArray[Any]) -> Factor:
    """Whole numbers in a short range, which most labels are, need no sorting."""
    if values.dtype.kind == "b":
        return _compact(name, values.astype(np.int32), (False, True))
    low, high = (float(values.min()), float(values.max())) if len(values) else (np.nan, np.nan)
    if high - low <= 4 * len(values) and max(-low, high) < 2**53:
        whole = values.astype(np.int64, copy=False)
        if values.dtype.kind != "f" or (whole == values).all():
            codes = np.subtract(
                whole, int(low), out=np.empty(len(whole), np.int32), casting="unsafe"
            )
            span = range(int(low), int(high) + 1)
            return Factor(name, codes, span) if len(span) <= 2 else _compact(name, codes, span)
    uniques, found = np.unique(values, return_inverse=True)
    levels = [_plain(level) for level in uniques[uniques == uniques].tolist()]
    return Factor(name, np.where(found < len(levels), found, -1).astype(np.int32), levels)


def _compact(name: str, codes: NDArray[np.int32], levels: Sequence[Any]) -> Factor:
    """Drop the levels that do not occur. The extra last entry stands for the code -1."""
    used = np.zeros(len(levels) + 1, dtype=bool)
    for part in _samples(codes):
        used[part] = True
        if np.count_nonzero(used[:-1]) == len(levels):
            return Factor(name, codes, levels)
    renumbered = np.cumsum(used, dtype=np.int32) - 1
    renumbered[-1] = -1
    return Factor(name, renumbered[codes], [levels[k] for k in np.flatnonzero(used[:-1]).tolist()])


def _samples(codes: NDArray[np.int32]) -> list[NDArray[np.int32]]:
    """A few rows, which usually show every level twice and so spare a pass, and then all."""
    return [codes[:: (8 + len(codes) // 32_768) | 1], codes] if len(codes) > 10_000 else [codes]


def _tidy(text: str) -> str | None:
    """An accent can be encoded in two ways that look the same, and must make one level."""
    return unicodedata.normalize("NFC", text.strip()) or None


def _plain(level: Any) -> Any:
    """Whole floats as integers, so that a missing value elsewhere does not rename a level."""
    return int(level) if isinstance(level, float) and level.is_integer() else level
