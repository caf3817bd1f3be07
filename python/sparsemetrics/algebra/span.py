"""Columns in whitened space that are combinations of dense and sparse ones, and never formed."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from ..data.block import Floats
from ..data.factor import Factor

if TYPE_CHECKING:
    from scipy.sparse import csc_array

#: Up to this many columns, forming them is cheaper than sparse products.
_FEW = 8


@dataclass(frozen=True)
class Span:
    """The columns `[dense, sparse @ folding] @ mixing`. A missing factor is the identity."""

    dense: Floats
    threads: int
    sparse: csc_array[np.float64] | None = None
    #: Subtracts the fixed effects, whose dummies are the last of the sparse columns.
    folding: csc_array[np.float64] | None = None
    mixing: Floats | None = None

    def times(self, matrix: Floats) -> Span:
        """The combinations of these columns that `matrix` gives."""
        if self.sparse is None or matrix.shape[1] <= _FEW:
            return Span(self.expand(matrix), self.threads)
        mixing = matrix if self.mixing is None else self.mixing @ matrix
        return Span(self.dense, self.threads, self.sparse, self.folding, mixing)

    def part(self, start: int, stop: int | None = None) -> Span:
        """Consecutive columns."""
        if self.sparse is None:
            return Span(self.dense[:, start:stop], self.threads)
        return self.times(np.eye(self.width)[:, start:stop])

    @property
    def width(self) -> int:
        if self.mixing is not None:
            return self.mixing.shape[1]
        last = self.sparse if self.folding is None else self.folding
        return self.dense.shape[1] + (0 if last is None else last.shape[1])

    def expand(self, coords: Floats) -> Floats:
        """The columns times the matrix `coords`, in column-major order."""
        coords = coords if self.mixing is None else self.mixing @ coords
        split = self.dense.shape[1]
        out = _core.product(self.dense, coords[:split], self.threads)
        if self.sparse is not None:
            rest = coords[split:] if self.folding is None else self.folding @ coords[split:]
            out += self.sparse @ rest
        return out

    def formed(self) -> Floats:
        return self.dense if self.sparse is None else self.expand(np.eye(self.width))

    def coords(self, values: Floats) -> Floats:
        """The products of the columns with those of the matrix `values`."""
        products = _core.product(self.dense.T, values, self.threads)
        if self.sparse is not None:
            products = np.vstack([products, self._fold(self.sparse.T @ values)])
        return products if self.mixing is None else self.mixing.T @ products

    def row_squares(self) -> Floats:
        """The sum of squares of each row, which for orthonormal columns is its leverage."""
        total = np.zeros(len(self.dense))
        step = self.width if self.sparse is None else _FEW
        for start in range(0, self.width, max(step, 1)):
            strip = (
                self.dense if self.sparse is None else self.expand(np.eye(self.width, step, -start))
            )
            total += np.einsum("ij,ij->i", strip, strip)
        return total

    def meat(self, u: Floats, cluster: Factor | None = None) -> Floats:
        """The cross-products of the scores `u[:, k] * column j`, summed within any clusters.

        The result has one block of rows and columns for each column of `u`.
        """
        if self.sparse is None:
            groups = None if cluster is None else cluster.for_core()
            return _core.meat(
                np.asfortranarray(self.dense), np.asfortranarray(u), groups, self.threads
            )
        count = u.shape[1]
        if cluster is None:
            upper = {
                (a, b): self._cross(u[:, a] * u[:, b])
                for a in range(count)
                for b in range(a, count)
            }
        else:
            sums = [self._sums(cluster.dummies(u[:, a]).T) for a in range(count)]
            upper = {
                (a, b): (sums[a].T @ sums[b]).toarray()
                for a in range(count)
                for b in range(a, count)
            }
        if self.mixing is not None:
            upper = {pair: self.mixing.T @ block @ self.mixing for pair, block in upper.items()}
        return np.block(
            [[upper[a, b] if a <= b else upper[b, a].T for b in range(count)] for a in range(count)]
        )

    def _fold(self, rows: Any) -> Any:
        return rows if self.folding is None else self.folding.T @ rows

    def _cross(self, weights: Floats) -> Floats:
        """The weighted cross-products, before mixing."""
        assert self.sparse is not None
        scaled = self.sparse.copy()
        scaled.data *= weights[scaled.indices]
        corner = self._fold(self._fold(scaled.T @ self.sparse).T).toarray()
        border = self._fold(scaled.T @ self.dense)
        return np.block([[(self.dense.T * weights) @ self.dense, border.T], [border, corner]])

    def _sums(self, weighted_groups: Any) -> Any:
        """A sparse matrix of groups by columns, before mixing."""
        from scipy import sparse

        parts = [
            sparse.csr_array(weighted_groups @ self.dense),
            self._fold((weighted_groups @ self.sparse).T).T,
        ]
        return sparse.hstack(parts, format="csc")
