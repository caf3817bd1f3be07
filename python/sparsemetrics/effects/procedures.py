"""From candidates to equations whose estimates are insensitive to mistakes of selection.

Double selection is that of Belloni, Chernozhukov and Hansen (2014). Partialling out with
instruments is the three-lasso procedure of Chernozhukov, Hansen and Spindler (2015).
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ..algebra.basis import Basis
from ..algebra.within import Within
from ..data.block import Block, Floats, Indices, stack
from ..data.sample import Sample
from ..selection.folds import Assignment
from .equation import Equation, redundant
from .learner import Lasso, Learner


@dataclass
class Selection:
    """What the lassos chose: for each candidate's position, the variables that it predicts."""

    controls: dict[int, list[str]] = field(default_factory=dict)
    instruments: dict[int, list[str]] = field(default_factory=dict)
    rules: dict[str, None] = field(default_factory=dict)
    notes: dict[str, None] = field(default_factory=dict)

    def add(self, names: Sequence[str], lassos: Sequence[Lasso], instruments: int = 0) -> Selection:
        """The first `instruments` candidates of these lassos were instruments."""
        for name, lasso in zip(names, lassos, strict=True):
            self.rules |= dict.fromkeys(filter(None, [lasso.rule]))
            self.notes |= dict.fromkeys(lasso.notes)
            for j in lasso.support.tolist():
                chosen, position = (
                    (self.instruments, j) if j < instruments else (self.controls, j - instruments)
                )
                if name not in chosen.get(position, ()):
                    chosen[position] = [*chosen.get(position, ()), name]
        return self

    def copy(self) -> Selection:
        return Selection(
            dict(self.controls), dict(self.instruments), dict(self.rules), dict(self.notes)
        )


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
        sample, learner = self.sample, self.learner
        kept = (
            stack([learner.forced, sample.candidates.take(controls)])
            if controls
            else learner.forced
        )
        used = (
            stack([sample.instruments, sample.instrument_candidates.take(instruments)])
            if instruments
            else sample.instruments
        )
        return Equation(learner.within, kept, self.targets, sample.endogenous, used, self.lenient)

    def first_stage(self) -> Learner:
        """Chooses among instruments and controls together, given all that is exogenous."""
        return self.learner.widened(
            [self.targets, self.sample.instruments], self.sample.instrument_candidates
        )

    def refuse_exact(self, variables: Block, lassos: Sequence[Lasso], learner: Learner) -> None:
        for name, lasso in zip(variables.names, lassos, strict=True):
            if lasso.exact and len(lasso.support):
                chosen = [learner.candidates.names[j] for j in lasso.support.tolist()]
                raise ValueError(
                    redundant(name, chosen, learner.within) + " Remove it from the candidates."
                )


def double_selection(roles: Roles) -> list[Plan]:
    """The model with every control that predicts the outcome, a target or the instruments."""
    sample, learner, shared = roles.sample, roles.learner, Selection()
    outcomes, choosing_instruments = sample.outcomes, sample.instrument_candidates.width
    own: list[list[Lasso]] = [[]] * outcomes.width
    if sample.candidates.width:
        treatments = stack([sample.endogenous, roles.targets])
        variables = stack(
            [outcomes, treatments, *([] if choosing_instruments else [sample.instruments])]
        )
        lassos = learner.select(variables)
        own, common = [[lasso] for lasso in lassos[: outcomes.width]], lassos[outcomes.width :]
        roles.refuse_exact(treatments, common[: treatments.width], learner)
        shared.add(variables.names[outcomes.width :], common)
    if choosing_instruments:
        first_stage = roles.first_stage()
        lassos = first_stage.select(sample.endogenous)
        roles.refuse_exact(sample.endogenous, lassos, first_stage)
        shared.add(sample.endogenous.names, lassos, choosing_instruments)

    plans, equations = [], dict[tuple[int, ...], Equation]()
    for name, y, lassos in zip(outcomes.names, outcomes.dense().T, own, strict=True):
        selection = shared.copy().add([name] * len(lassos), lassos)
        controls = tuple(sorted(selection.controls))
        if controls not in equations:
            equations[controls] = roles.equation(controls, sorted(selection.instruments))
        plans.append(Plan([(equations[controls], y)], selection))
    return plans


def partialling_out(roles: Roles, splits: Sequence[Assignment] | None) -> list[Plan]:
    """The model between the lassos' residuals. With `splits`, each row's come from other folds."""
    sample, learner = roles.sample, roles.learner
    selections = [Selection() for _ in sample.outcomes.names]
    forced = len(Basis.of(learner.within, learner.forced).kept) if learner.forced.width else 0
    bare = Within(sample.weights, False, (), learner.within.threads)
    plans = [Plan([], selection) for selection in selections]
    for split in splits or [None]:
        blocks = (
            _residuals(roles, None, selections)
            if split is None
            else _cross_fitted(roles, split, selections)
        )
        for plan, y in zip(plans, blocks[0].dense().T, strict=True):
            spent = forced + (len(plan.selection.controls) if split is None else 0)
            equation = Equation(
                bare, Block.empty(sample.nobs), blocks[1], blocks[2], blocks[3], spent=spent
            )
            plan.equations.append((equation, y))
    return plans


def _cross_fitted(roles: Roles, split: Assignment, selections: list[Selection]) -> list[Block]:
    pooled = _residuals(roles, np.flatnonzero(split != 0), selections)
    for fold in range(1, int(split.max()) + 1):
        held_out = split == fold
        for block, part in zip(
            pooled, _residuals(roles, np.flatnonzero(~held_out), selections), strict=True
        ):
            block.dense()[held_out] = part.dense()[held_out]
    return pooled


def _residuals(roles: Roles, training: Indices | None, selections: list[Selection]) -> list[Block]:
    """Of the outcomes, the exogenous targets, the endogenous regressors and the instruments."""
    sample, learner = roles.sample, roles.learner
    endogenous, instruments, choosing = (
        sample.endogenous,
        sample.instruments,
        sample.instrument_candidates.width,
    )
    if choosing:
        first_stage = roles.first_stage()
        unexplained, first = first_stage.residuals(endogenous, training)
        roles.refuse_exact(endogenous, first, first_stage)
        instruments = Block(endogenous.dense() - unexplained, endogenous.names)
    parts = [
        sample.outcomes,
        roles.targets,
        Block.empty(sample.nobs) if choosing else endogenous,
        instruments,
    ]
    variables, ends = stack(parts), np.cumsum([part.width for part in parts]).tolist()
    left, lassos = learner.residuals(variables, training)
    roles.refuse_exact(stack(parts[1:3]), lassos[ends[0] : ends[2]], learner)
    values = np.hsplit(left, ends[:-1])
    if choosing:
        # d less the controls' fit of its first-stage fit. The instrument is the rest of that fit.
        values[2] = unexplained + values[3]
        # If only controls survive, that rest is the noise of selection and no instrument.
        values[3] *= [
            bool(sample.instruments.width) or bool((lasso.support < choosing).any())
            for lasso in first
        ]
    for j, selection in enumerate(selections):
        selection.add(
            [variables.names[j], *variables.names[ends[0] :]], [lassos[j], *lassos[ends[0] :]]
        )
        if choosing:
            selection.add(endogenous.names, first, choosing)
    fits = [f"fitted {name}" for name in endogenous.names] if choosing else instruments.names
    names = [sample.outcomes.names, roles.targets.names, endogenous.names, fits]
    return [Block(part, labels) for part, labels in zip(values, names, strict=True)]
