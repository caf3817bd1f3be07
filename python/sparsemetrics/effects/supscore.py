"""The moments behind the sup-score test, over all instruments whether selected or not."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from .. import _core
from ..algebra.absorbed import partialling
from ..data.block import Block, stack
from ..deferred import Deferred
from ..selection.folds import coarsest
from ..selection.rules import Plugin
from .learner import Learner
from .procedures import Roles
from .weak import SupScore

#: Instruments with more entries than this are not made dense for lassos of their own.
_MOST_DENSE = 20_000_000


def deferred_sup_score(
    roles: Roles, outcome: int, selected: list[int], classical: bool
) -> Deferred[SupScore]:
    """`selected` holds the positions of the controls that the estimate used."""
    sample, old = roles.sample, roles.learner
    learner = replace(
        old, forced=stack([old.forced, roles.targets]).copy(), candidates=old.candidates.copy()
    )
    variables = stack([sample.outcomes.take([outcome]), sample.endogenous])
    instruments = stack([sample.instruments, sample.instrument_candidates]).copy()
    return Deferred(lambda: _sup_score(learner, variables, instruments, selected, classical))


def _sup_score(
    learner: Learner, variables: Block, instruments: Block, selected: list[int], classical: bool
) -> SupScore:
    if variables.width > 2:
        raise ValueError("The sup-score set is for a single endogenous regressor.")
    within, count = learner.within, instruments.width
    if learner.candidates.width and instruments.rows * count <= _MOST_DENSE:
        instruments = Block(learner.residuals(instruments)[0], instruments.names)
    else:
        forced = stack([learner.forced, learner.candidates.take(selected, learner.within.threads)])
        learner = replace(learner, forced=forced, candidates=Block.empty(within.rows))
    residuals = learner.residuals(variables)[0]
    y, d = np.ascontiguousarray(residuals.T * within.share)
    cluster, (within, controls) = coarsest(learner.clusters), partialling(within, learner.forced)
    moments = _core.score_moments(
        (instruments.for_core(), y, within.weights, within.absorber),
        d,
        within.intercept,
        None if controls is None else controls.controls(),
        None if cluster is None else cluster.for_core(),
        within.threads,
    )
    moments = moments[:, moments[4] > 0]
    if classical:
        moments[2:] = (
            np.array([[y @ residuals[:, 0]], [y @ residuals[:, 1]], [d @ residuals[:, 1]]])
            / within.rows
        )
    rule = learner.tuning.default
    return SupScore(moments, count, rule.c if isinstance(rule, Plugin) else Plugin.c)
