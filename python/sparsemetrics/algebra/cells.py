"""Sparse columns net of fixed effects, stored once for each distinct row.

Dummies repeat: a census may have a thousand kinds of row among a million. A product then needs one
pass to sum within cells, and the rest of the work is on the cells alone.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..data.block import Floats, Indices
from ..data.factor import Factor
from .within import Within, dummies

if TYPE_CHECKING:
    from scipy.sparse import csc_array

#: With more than this share of its entries filled, a matrix multiplies faster when dense.
_FILLED = 0.04


@dataclass(frozen=True)
class Cells:
    """The whitened columns `root[:, None] * (values @ folding)[codes]`."""

    #: Cells by the sparse columns, then the dummies of the fixed effects.
    values: Any
    #: Subtracts the fixed effects from the columns.
    folding: Any
    codes: Indices
    root: Floats

    @staticmethod
    def of(within: Within, columns: csc_array[np.float64]) -> Cells:
        from scipy import sparse

        codes, root = _distinct_rows(columns, within.effects), within.root
        weights = np.bincount(codes, within.weights).astype(np.float64, copy=False)
        examples = np.empty(len(weights), dtype=np.intp)
        examples[codes] = np.arange(len(codes))
        values: Any = columns[examples]
        folding: Any = sparse.eye_array(columns.shape[1], format="csc")
        if within.effects:
            effects = tuple(effect.take(examples) for effect in within.effects)
            values.sort_indices()
            means = Within(weights, within.intercept, effects, within.threads).coefficients(values)
            folding = sparse.vstack([folding, -means], format="csc")
            values = sparse.hstack([values, sparse.csc_array(dummies(effects).values)])
        return Cells(sparse.csr_array(values), cheapest(folding), codes, root)

    @property
    def count(self) -> int:
        return int(self.values.shape[0])

    @property
    def width(self) -> int:
        return int(self.folding.shape[1])

    def in_cells(self, coords: Floats) -> Floats:
        """The columns times the matrix `coords`, for each cell and before whitening."""
        return np.asarray(self.values @ (self.folding @ coords))

    def add_to(self, out: Floats, coords: Floats) -> None:
        """Adds the columns times the matrix `coords`."""
        for column, cells in zip(out.T, self.in_cells(coords).T, strict=True):
            column += cells[self.codes] * self.root

    def coords(self, matrix: Floats) -> Floats:
        """The products of the columns with those of `matrix`."""
        sums = np.empty((self.count, matrix.shape[1]))
        for j, column in enumerate(matrix.T):
            sums[:, j] = np.bincount(self.codes, column * self.root)
        return np.asarray(self.folding.T @ (self.values.T @ sums))

    def cross(self, weights: Floats) -> Any:
        """The weighted cross-products, sparse or not."""
        scaled = self.values.multiply(np.bincount(self.codes, weights * self.root**2)[:, None])
        return self.folding.T @ (scaled.T @ self.values) @ self.folding

    def sums(self, weights: Floats, groups: Factor) -> Any:
        """The weighted sum of each column in each group, sparse or not."""
        from scipy import sparse

        shape = (groups.count, self.count)
        totals = sparse.csr_array((weights * self.root, (groups.codes, self.codes)), shape=shape)
        return totals @ self.values @ self.folding


def cheapest(matrix: Any) -> Any:
    """A sparse matrix, or if it has filled in, the same as an array."""
    rows, columns = matrix.shape
    return matrix.toarray() if matrix.nnz > _FILLED * rows * columns else matrix


def _distinct_rows(columns: csc_array[np.float64], effects: tuple[Factor, ...]) -> Indices:
    """Numbers the rows so that those with the same dummies and fixed effects are alike."""
    import pandas as pd
    from scipy import sparse

    if not (columns.data == 1).all():
        return np.arange(columns.shape[0])
    # A row's key is the sum of a random 64-bit word for each of its dummies. Two of a million
    # different rows share one with a chance of 3e-8.
    words = np.random.default_rng(0).bit_generator.random_raw
    ones = np.ones(len(columns.data), dtype=np.uint64)
    pattern: Any = sparse.csc_array((ones, columns.indices, columns.indptr), shape=columns.shape)
    keys = pattern @ words(columns.shape[1])
    for effect in effects:
        keys += words(effect.count)[effect.codes]
    return np.asarray(pd.factorize(keys)[0], dtype=np.intp)
