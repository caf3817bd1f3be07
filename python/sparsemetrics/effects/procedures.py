"""From candidates to equations whose estimates are insensitive to mistakes of selection.

Double selection is that of Belloni, Chernozhukov and Hansen (2014). Partialling out with
instruments is the three-lasso procedure of Chernozhukov, Hansen and Spindler (2015).
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..algebra.basis import Basis
from ..algebra.within import Within
from ..data.block import Block, Floats, Indices, stack
from ..data.sample import Sample
from ..selection.folds import Assignment
from .chosen import Selection
from .equation import Equation, cause, redundant
from .learner import Lasso, Learner


@dataclass(frozen=True)
class Plan:
    """What to estimate for one outcome: an equation and its left-hand side, once for each split."""

    equations: list[tuple[Equation, Floats]]
    selection: Selection


@dataclass(frozen=True)
class Roles:
    sample: Sample
    #: The exogenous regressors that get inference. The learner holds the others.
    targets: Block
    learner: Learner
    lenient: bool

    def equation(self, controls: Sequence[int] = (), instruments: Sequence[int] = ()) -> Equation:
        """With the candidates at the given positions."""
        sample, within = self.sample, self.learner.within

        def joined(fixed: Block, candidates: Block, picks: Sequence[int]) -> Block:
            return stack([fixed, candidates.take(picks, within.threads)]) if picks else fixed

        kept = joined(self.learner.forced, sample.candidates, controls)
        used = joined(sample.instruments, sample.instrument_candidates, instruments)
        return Equation(within, kept, self.targets, sample.endogenous, used, self.lenient)

    def first_stage(self) -> Learner:
        """Chooses among instruments and controls together, given all that is exogenous."""
        return self.learner.widened(
            [self.targets, self.sample.instruments], self.sample.instrument_candidates
        )

    def selection(self, outcome: int, runs: Sequence[Lassos]) -> Selection:
        """What the lassos of one outcome and those that all outcomes share have chosen."""
        outcomes = self.sample.outcomes.width
        own = [pair for run in runs for pair in run.on_controls[outcome : outcome + 1]]
        shared = [pair for run in runs for pair in run.on_controls[outcomes:]]
        first = [pair for run in runs for pair in run.first]
        return Selection(own + shared, first, self.sample.instrument_candidates.width)


class Lassos(NamedTuple):
    """The lassos on one set of rows, each with the name of its variable."""

    #: Of the outcomes and then of the other variables, on the candidate controls.
    on_controls: list[tuple[str, Lasso]]
    #: Of the endogenous regressors, on the candidate instruments and controls together.
    first: list[tuple[str, Lasso]]


def double_selection(roles: Roles) -> list[Plan]:
    """The model with every control that predicts the outcome, a target or the instruments."""
    sample, lassos = roles.sample, Lassos([], [])
    choosing = sample.instrument_candidates.width
    if sample.candidates.width:
        parts = [sample.outcomes, sample.endogenous, roles.targets]
        variables = stack(parts if choosing else [*parts, sample.instruments])
        lassos.on_controls.extend(
            zip(variables.names, roles.learner.select(variables), strict=True)
        )
    if choosing:
        first = roles.first_stage().select(sample.endogenous)
        lassos.first.extend(zip(sample.endogenous.names, first, strict=True))

    plans: list[Plan] = []
    equations: dict[tuple[int, ...], Equation] = {}
    for outcome, y in enumerate(sample.outcomes.dense().T):
        selection = roles.selection(outcome, [lassos])
        if (controls := tuple(selection.controls)) not in equations:
            equations[controls] = roles.equation(controls, list(selection.instruments))
        plans.append(Plan([(equations[controls], y)], selection))
    return plans


def partialling_out(roles: Roles, splits: Sequence[Assignment] | None) -> list[Plan]:
    """The model between the lassos' residuals. With `splits`, each row's come from other folds."""
    sample, learner, runs = roles.sample, roles.learner, list[Lassos]()
    if splits is None:
        residuals = [_residuals(roles, None, runs)]
    else:
        residuals = [_cross_fitted(roles, split, runs) for split in splits]
    forced = len(Basis.of(learner.within, learner.forced).kept) if learner.forced.width else 0
    bare, none = Within(sample.weights, False, (), learner.within.threads), Block.empty(sample.nobs)
    plans = []
    for outcome in range(sample.outcomes.width):
        selection = roles.selection(outcome, runs)
        spent = forced + (len(selection.controls) if splits is None else 0)
        equations = [
            (Equation(bare, none, targets, d, z, spent=spent), y.dense()[:, outcome])
            for y, targets, d, z in residuals
        ]
        plans.append(Plan(equations, selection))
    return plans


def _cross_fitted(roles: Roles, split: Assignment, runs: list[Lassos]) -> list[Block]:
    pooled = _residuals(roles, np.flatnonzero(split != 0), runs)
    for fold in range(1, int(split.max()) + 1):
        held_out = split == fold
        parts = _residuals(roles, np.flatnonzero(~held_out), runs)
        for block, part in zip(pooled, parts, strict=True):
            block.dense()[held_out] = part.dense()[held_out]
    return pooled


def _residuals(roles: Roles, training: Indices | None, runs: list[Lassos]) -> list[Block]:
    """Of the outcomes, the exogenous targets, the endogenous regressors and the instruments.

    The lassos behind them are appended to `runs`.
    """
    sample, learner = roles.sample, roles.learner
    endogenous, choosing = sample.endogenous, sample.instrument_candidates.width
    parts, first = [sample.outcomes, roles.targets, endogenous, sample.instruments], list[Lasso]()
    if choosing:
        first_stage = roles.first_stage()
        unexplained, first = first_stage.residuals(endogenous, training)
        _refuse_exact(endogenous.names, unexplained, first, first_stage)
        fitted = Block(endogenous.dense() - unexplained, endogenous.names)
        parts[2:] = Block.empty(sample.nobs), fitted
    variables, ends = stack(parts), np.cumsum([part.width for part in parts]).tolist()
    left, lassos = learner.residuals(variables, training)
    effects = slice(ends[0], ends[2])
    _refuse_exact(variables.names[effects], left[:, effects], lassos[effects], learner)
    on_controls = list(zip(variables.names, lassos, strict=True))
    runs.append(Lassos(on_controls, list(zip(endogenous.names, first, strict=False))))
    y, targets, d, z = np.hsplit(left, ends[:-1])
    instruments = sample.instruments.names
    if choosing:
        # d less the controls' fit of its first-stage fit. The instrument is the rest of that fit.
        d, instruments = unexplained + z, [f"fitted {name}" for name in endogenous.names]
        if not sample.instruments.width:
            # If only controls survive, that rest is the noise of selection and no instrument.
            z *= [(lasso.support < choosing).any() for lasso in first]
    names = [sample.outcomes.names, roles.targets.names, endogenous.names, instruments]
    return [Block(part, labels) for part, labels in zip((y, targets, d, z), names, strict=True)]


def _refuse_exact(
    names: Sequence[str], residuals: Floats, lassos: Sequence[Lasso], learner: Learner
) -> None:
    for name, left, lasso in zip(names, residuals.T, lassos, strict=True):
        if not left.any():
            chosen = learner.candidates.take(lasso.support).names
            # The model without candidates has been checked, so only a fold can leave none to blame.
            why = cause(list(chosen), learner.within) if chosen else "constant outside one fold"
            raise ValueError(redundant(name, why))
