"""Weights with an intercept or fixed effects: what every regression of a call partials out."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .. import _core
from ..data.block import Block, Floats, Indices, sparse_parts, stack
from ..data.factor import Factor
from ..data.sample import Sample

if TYPE_CHECKING:
    from scipy.sparse import csc_array


class Whitened(NamedTuple):
    #: Residuals. A column that is constant or absorbed is exactly zero.
    values: Floats
    mean: Floats
    #: The norm of the rounding error in each column.
    noise: Floats


class Within:
    def __init__(
        self, weights: Floats, intercept: bool, effects: tuple[Factor, ...], threads: int
    ) -> None:
        self.weights, self.intercept = weights, intercept
        self.effects, self.threads = effects, threads
        self.absorber = _core.FixedEffects([e.for_core()[0] for e in effects]) if effects else None
        self.for_core = (weights, intercept, self.absorber)

    @staticmethod
    def of(sample: Sample, threads: int) -> Within:
        return Within(sample.weights, sample.intercept, sample.effects, threads)

    def absorbing(self, effects: tuple[Factor, ...]) -> Within:
        """The same weights with other fixed effects."""
        return Within(self.weights, self.intercept, effects, self.threads)

    def take(self, rows: Indices) -> Within:
        effects = tuple(effect.take(rows) for effect in self.effects)
        return Within(self.weights[rows], self.intercept, effects, self.threads)

    @property
    def rows(self) -> int:
        return len(self.weights)

    @property
    def lead(self) -> int:
        """One if the intercept is a coefficient, and zero if it is absent or absorbed."""
        return int(self.intercept and not self.effects)

    @cached_property
    def share(self) -> Floats:
        return self.weights / float(self.weights.sum())

    @cached_property
    def root(self) -> Floats:
        return np.sqrt(self.share)

    def whiten(self, values: Any) -> Whitened:
        """Takes a matrix, or what `Block.dense_for_core` gives."""
        return Whitened(*_core.whiten(values, self.for_core, self.threads))

    def coefficients(self, x: csc_array[np.float64]) -> csc_array[np.float64]:
        """The fixed effects of each column: a matrix of levels, as in `dummies`, by columns."""
        from scipy import sparse

        values, indices, starts = _core.effect_coefficients(
            sparse_parts(x), self.for_core, self.threads
        )
        shape = (sum(effect.count for effect in self.effects), x.shape[1])
        return sparse.csc_array(
            (values, indices.astype(np.int64), starts.astype(np.int64)), shape=shape
        )


def dummies(factors: tuple[Factor, ...]) -> Block:
    return stack([Block(factor.dummies(), [factor.name] * factor.count) for factor in factors])
