"""Fixed effects as dummies, which gives their rank and leverage, and dummies as fixed effects."""

from __future__ import annotations

import itertools

import numpy as np

from ..data.block import Block, Floats
from ..data.factor import Factor
from .basis import Basis
from .within import Within, dummies

#: Three or more factors get their exact rank if all but the largest have at most this many levels.
_EXACT_LEVELS = 1500
#: A term with at least this many dummies is cheaper to absorb than to partial out.
_MANY_DUMMIES = 8


def absorbed_rank(within: Within) -> int:
    if within.absorber is None:
        return 0
    counts = [effect.count for effect in within.effects]
    if len(counts) > 2 and sum(counts) - max(counts) <= _EXACT_LEVELS:
        return max(counts) + _minor_effects(within).size
    return within.absorber.rank()


def absorbed_leverage(within: Within) -> Floats:
    if not within.effects:
        return np.zeros(within.rows)
    minor = _minor_effects(within) if len(within.effects) > 1 else None
    (major,) = within.effects if minor is None else minor.within.effects
    leverage = within.share / major.sums(within.share)[major.codes]
    return leverage if minor is None else leverage + minor.span.row_squares()


def _minor_effects(within: Within) -> Basis:
    """The dummies of all factors but the largest, net of the largest."""
    major, *minor = sorted(within.effects, key=lambda effect: -effect.count)
    return Basis.of(within.absorbing((major,)), dummies(tuple(minor)))


def partialling(within: Within, controls: Block) -> tuple[Within, Basis | None]:
    """All that is to be partialled out, with each large set of dummies as one more fixed effect."""
    effects, rest = [], list[int]()
    if within.intercept and controls.is_sparse:
        for term, run in itertools.groupby(
            range(controls.width), list(controls.sources).__getitem__
        ):
            columns = list(run)
            part = controls.values[:, columns[0] : columns[-1] + 1]
            codes = np.full(controls.rows, len(columns))
            codes[part.indices] = np.repeat(np.arange(len(columns)), np.diff(part.indptr))
            exclusive = np.count_nonzero(codes < len(columns)) == part.nnz
            if len(columns) >= _MANY_DUMMIES and exclusive and (part.data == 1).all():
                effects.append(Factor.of(term, codes))
            else:
                rest += columns
    if effects:
        within, controls = within.absorbing((*within.effects, *effects)), controls.take(rest)
    return within, Basis.of(within, controls) if controls.width else None
