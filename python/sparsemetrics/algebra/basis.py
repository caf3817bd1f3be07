"""An orthonormal basis of regressors, in their order, without those that earlier ones explain.

Dense columns go through QR. Sparse ones go through their Gram matrix, so that thousands of dummies
on millions of rows never become dense. That squares the condition number, so they return to QR
when it is large, and a close fit is refined.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from .. import _core
from ..data.block import Block, Floats, Indices
from ..data.checks import check_size
from .cells import Cells
from .span import Span
from .within import Whitened, Within

#: Sparse columns with no more entries than this when dense, or no more than a few, go through QR.
_SMALL, _FEW = 100_000, 4
#: The most entries for which QR replaces a Gram matrix that has proved ill-conditioned.
_AFFORDABLE = 250_000_000
#: A Gram matrix cannot tell a share of a column's norm smaller than this from zero.
_RESOLUTION = 1e-5
#: The largest variance inflation at which a Gram matrix is trusted.
_INFLATION = 1e6
#: A row with less of the weight than this may be all that tells dummies apart, yet go unseen.
_FAINT = 1e-8
#: A fit is refined if it may be off by more than this share of a standard error.
_NEGLIGIBLE = 1e-9
#: A residual below this share of its column is the error of projecting it.
_ROUNDING = 1e-11


@dataclass(frozen=True)
class Basis:
    within: Within
    #: The intercept, if `within.lead`, then the kept columns, made orthonormal in that order.
    span: Span
    #: Turns coordinates into coefficients. It is upper triangular.
    to_coef: Floats
    kept: Indices
    #: About how far `span` is from orthonormal, if a Gram matrix made it.
    slack: float = 0.0

    @staticmethod
    def of(within: Within, block: Block) -> Basis:
        rows, width = block.rows, block.width
        check_size(
            "The regressors' cross-products",
            width,
            width,
            "absorb large factors as fixed effects, or select with lasso()",
        )
        if block.is_sparse and width > _FEW and rows * width > _SMALL:
            basis, reliable = _from_gram(within, block)
            if _weights_hide_columns(basis, block):
                if rows * width > _AFFORDABLE:
                    raise ValueError(
                        "The weights are too uneven to tell so many sparse regressors apart. Drop "
                        "the rows of almost no weight, or absorb large factors as fixed effects."
                    )
            elif reliable or rows * width > _AFFORDABLE:
                return basis
        q, to_coef, kept = _core.orthonormalize(
            block.dense_for_core(), within.for_core, within.threads
        )
        return Basis(within, Span(q, within.threads), to_coef, np.array(kept, dtype=np.intp))

    @property
    def size(self) -> int:
        return len(self.to_coef)

    def count(self, columns: int) -> int:
        """How many basis vectors span the intercept and the first `columns` columns."""
        return self.within.lead + int(self.kept.searchsorted(columns))

    def split(self, values: Floats) -> tuple[Floats, Floats]:
        """The coordinates of raw columns, and their whitened residuals."""
        return self._split(self.within.whiten(values))

    def residual(self, column: Floats) -> Floats:
        """The whitened residual of a raw column, which is exactly zero if it is only rounding."""
        whitened = self.within.whiten(column[:, None])
        left = self._split(whitened)[1][:, 0]
        floor = _ROUNDING * np.linalg.norm(whitened.values) + whitened.noise[0]
        return left if np.linalg.norm(left) > floor else np.zeros_like(left)

    def _split(self, whitened: Whitened) -> tuple[Floats, Floats]:
        coords = self.span.coords(whitened.values)
        residuals = self.span.expand(-coords)
        residuals += whitened.values
        if self.slack:
            error = self.slack * np.linalg.norm(coords, axis=0) * self.within.rows**0.5
            if (error > _NEGLIGIBLE * np.einsum("ij,ij->j", residuals, residuals) ** 0.5).any():
                missed = self.span.coords(residuals)
                coords += missed
                residuals -= self.span.expand(missed)
        if self.within.lead:
            # QR leaves the sign of each basis vector open, that of the constant included.
            coords[0] = whitened.mean / self.to_coef[0, 0]
        return coords, residuals

    def regress(self, y: Floats, width: int) -> tuple[Floats, float]:
        """The coefficient of each of the `width` columns, zero if dropped, and the intercept."""
        whitened, lead = self.within.whiten(y[:, None]), self.within.lead
        solved = self.to_coef @ self.span.coords(whitened.values)[:, 0]
        coef = np.zeros(width)
        coef[self.kept] = solved[lead:]
        return coef, float(solved[0] + whitened.mean[0]) if lead else 0.0

    def controls(self) -> Floats | None:
        """The basis without the intercept, before whitening: what the core partials out."""
        if not len(self.kept):
            return None
        remedy = "absorb large factors as fixed effects"
        check_size("The unpenalised controls", self.within.rows, len(self.kept), remedy)
        return self.span.formed()[:, self.within.lead :] / self.within.root[:, None]

    def explanation(self, block: Block, column: int) -> list[str]:
        """The kept columns of `block` that a dropped one is a combination of."""
        coef, _ = self.regress(block.take([column]).dense()[:, 0], block.width)
        # Each coefficient counts by the norm of what the other columns leave of its own.
        sizes = np.abs(coef[self.kept]) / np.linalg.norm(self.to_coef[self.within.lead :], axis=1)
        return [block.names[j] for j in self.kept[sizes > 1e-5 * sizes.max(initial=0)].tolist()]


def _from_gram(within: Within, block: Block) -> tuple[Basis, bool]:
    """The basis, and whether squaring the condition number has done it no harm."""
    if not np.isfinite(block.values.data).all():
        raise _core.NonFinite
    lead, full = within.lead, 2 * np.diff(block.values.indptr) > block.rows
    # Nearly full columns may be far from zero or from orthogonal, so QR prepares them.
    heavy, light = np.flatnonzero(full), np.flatnonzero(~full)
    q, prepare, kept = _core.orthonormalize(
        block.take(heavy).dense(), within.for_core, within.threads
    )
    heavy, values = heavy[kept], block.values[:, light]
    span = Span(q, within.threads, Cells.of(within, values))

    origin = np.concatenate([np.full(lead, -1), heavy, light])
    order = np.argsort(origin)
    squares = np.asarray(values.power(2).T @ within.share)
    norms = np.concatenate([np.ones(q.shape[1]), np.sqrt(squares)])[order]
    gram = span.meat(np.ones((block.rows, 1)))[np.ix_(order, order)]
    inverse, independent = _core.factor_gram(gram, _RESOLUTION * norms, within.threads)
    used = order[independent]
    if len(lost := np.setdiff1d(heavy, origin[used])):
        # The prepared columns after a lost one contain some of it, so begin again without it.
        rest = np.setdiff1d(np.arange(block.width), lost)
        basis, reliable = _from_gram(within, block.take(rest))
        dummies_only = bool((block.values[:, lost].data == 1).all())
        return replace(basis, kept=rest[basis.kept]), reliable and dummies_only
    mixing = np.zeros((len(origin), len(used)))
    mixing[used] = inverse.T
    to_coef = np.vstack([prepare @ mixing[: len(prepare)], mixing[len(prepare) :]])[used]
    inflation = np.max(np.einsum("ij,ij->j", inverse, inverse) * norms[independent] ** 2, initial=1)
    # A level with one row inflates by the number of rows. Dummies that look dependent are so.
    moderate = inflation < max(_INFLATION, 10 * block.rows)
    reliable = moderate and (len(used) == len(origin) or (values.data == 1).all())
    span, slack = replace(span, mixing=mixing), float(inflation * np.finfo(float).eps)
    return Basis(within, span, to_coef, origin[used][lead:], slack), bool(reliable)


def _weights_hide_columns(basis: Basis, block: Block) -> bool:
    """Whether equal weights would have kept more columns."""
    within, weighted = basis.within, basis.within.share > 0
    if len(basis.kept) == block.width or within.share.min(where=weighted, initial=1) > _FAINT:
        return False
    even = Within(weighted.astype(np.float64), within.intercept, within.effects, within.threads)
    return _from_gram(even, block)[0].size > basis.size
