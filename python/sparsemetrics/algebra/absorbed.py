"""What absorbed fixed effects would have contributed as dummies: their rank and leverage."""

from __future__ import annotations

import numpy as np

from ..data.block import Floats
from .basis import Basis
from .within import Within, dummies

#: Three or more factors get their exact rank if all but the largest have at most this many levels.
_EXACT_LEVELS = 1500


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
