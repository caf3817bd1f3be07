"""Columns in whitened space that are combinations of dense and sparse ones, and never formed."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import _core
from ..data.block import Floats
from ..data.factor import Factor
from .cells import Cells, cheapest

#: Up to this many columns, forming them is cheaper than sparse products.
_FEW = 8
#: The most entries that a strip of formed cells may have.
_STRIP = 4_000_000


@dataclass(frozen=True)
class Span:
    """The columns `[dense, sparse] @ mixing`. A missing `mixing` is the identity."""

    dense: Floats
    threads: int
    sparse: Cells | None = None
    mixing: Floats | None = None

    @property
    def width(self) -> int:
        if self.mixing is not None:
            return int(self.mixing.shape[1])
        return int(self.dense.shape[1]) + (0 if self.sparse is None else self.sparse.width)

    def times(self, matrix: Floats) -> Span:
        """The combinations of these columns that `matrix` gives."""
        if self.sparse is None or matrix.shape[1] <= _FEW:
            return Span(self.expand(matrix), self.threads)
        return replace(self, mixing=self._mixed(matrix))

    def part(self, start: int, stop: int | None = None) -> Span:
        """Consecutive columns."""
        if self.sparse is None:
            return Span(self.dense[:, start:stop], self.threads)
        return replace(self, mixing=self._mixing[:, start:stop])

    def expand(self, coords: Floats) -> Floats:
        """The columns times the matrix `coords`, in column-major order."""
        coords, split = self._mixed(coords), self.dense.shape[1]
        out = _core.product(self.dense, coords[:split], self.threads)
        if self.sparse is not None:
            self.sparse.add_to(out, coords[split:])
        return out

    def formed(self) -> Floats:
        return self.dense if self.sparse is None else self.expand(np.eye(self.width))

    def coords(self, values: Floats) -> Floats:
        """The products of the columns with those of the matrix `values`."""
        products = _core.product(self.dense.T, values, self.threads)
        if self.sparse is not None:
            products = np.vstack([products, self.sparse.coords(values)])
        return products if self.mixing is None else self.mixing.T @ products

    def row_squares(self) -> Floats:
        """The sum of squares of each row, which for orthonormal columns is its leverage."""
        dense, cells = self.dense, self.sparse
        if cells is None:
            return _row_products(dense, dense)
        top, bottom = np.vsplit(self._mixing, [dense.shape[1]])
        squares, step = np.zeros(cells.count), max(_STRIP // cells.count, 1)
        for start in range(0, self.width, step):
            strip = cells.in_cells(bottom[:, start : start + step])
            squares += _row_products(strip, strip)
        partners = _core.product(dense, top @ top.T, self.threads)
        cells.add_to(partners, 2 * bottom @ top.T)
        return _row_products(dense, partners) + squares[cells.codes] * cells.root**2

    def meat(self, u: Floats, cluster: Factor | None = None) -> Floats:
        """The cross-products of the scores `u[:, k] * column j`, summed within any clusters.

        The result has one block of rows and columns for each column of `u`.
        """
        if self.sparse is None:
            groups = None if cluster is None else cluster.for_core()
            return _core.meat(
                np.asfortranarray(self.dense), np.asfortranarray(u), groups, self.threads
            )
        count, width = u.shape[1], self.width
        sums = [] if cluster is None else [self._sums(self.sparse, v, cluster) for v in u.T]
        out = np.empty((count, width, count, width))
        for a, b in zip(*np.triu_indices(count), strict=True):
            block = sums[a].T @ sums[b] if sums else self._cross(self.sparse, u[:, a] * u[:, b])
            out[a, :, b] = self._mixed_on_both_sides(block)
            if a != b:
                out[b, :, a] = out[a, :, b].T
        return out.reshape(count * width, count * width)

    @property
    def _mixing(self) -> Floats:
        return np.eye(self.width) if self.mixing is None else self.mixing

    def _mixed(self, coords: Floats) -> Floats:
        return coords if self.mixing is None else _core.product(self.mixing, coords, self.threads)

    def _mixed_on_both_sides(self, block: Any) -> Floats:
        if self.mixing is None:
            return block if isinstance(block, np.ndarray) else np.asarray(block.toarray())
        dense = isinstance(block, np.ndarray)
        half = _core.product(block, self.mixing, self.threads) if dense else block @ self.mixing
        return _core.product(self.mixing.T, half, self.threads)

    def _cross(self, cells: Cells, weights: Floats) -> Any:
        """The weighted cross-products before mixing, sparse or not."""
        from scipy import sparse

        scaled = self.dense * weights[:, None]
        border = cells.coords(scaled)
        blocks: Any = [[scaled.T @ self.dense, border.T], [border, cells.cross(weights)]]
        if isinstance(blocks[1][1], np.ndarray):
            return np.block(blocks)
        return cheapest(sparse.block_array(blocks, format="csr"))

    def _sums(self, cells: Cells, weights: Floats, groups: Factor) -> Any:
        """Groups by columns before mixing, sparse or not."""
        from scipy import sparse

        dense = np.empty((groups.count, self.dense.shape[1]))
        for j, column in enumerate(self.dense.T):
            dense[:, j] = groups.sums(column * weights)
        parts = [sparse.csr_array(part) for part in (dense, cells.sums(weights, groups))]
        return cheapest(sparse.hstack(parts, format="csr"))


def _row_products(a: Floats, b: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", a, b))
