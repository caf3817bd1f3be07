"""The auxiliary lassos: which candidates predict a variable, and what they leave of it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..algebra.basis import Basis
from ..algebra.within import Within
from ..data.block import Block, Floats, Indices, stack
from ..data.checks import suggestion
from ..data.factor import Factor
from ..selection.engine import Choice, Objective, Task
from ..selection.plugin import plugin_choices
from ..selection.rules import CV, Plugin, Rule, as_rule
from ..selection.tuning import choose


@dataclass(frozen=True)
class Tuning:
    default: Rule
    #: Rules for the lassos of particular variables.
    special: Mapping[str, Rule]
    #: Whether residuals come from least squares on the selected columns, or from the lasso.
    post: bool
    standardize: bool
    seed: int

    @staticmethod
    def of(penalty: Any, variables: list[str], post: bool, standardize: bool, seed: int) -> Tuning:
        by_name = isinstance(penalty, Mapping)
        special = {name: as_rule(rule) for name, rule in penalty.items()} if by_name else {}
        default = as_rule("plugin" if by_name else penalty)
        for name in special.keys() - set(variables):
            raise ValueError(
                f"penalty names {name!r}, which has no lasso of its own."
                + suggestion(name, variables)
            )
        if any(
            isinstance(rule, CV) and rule.labels is not None
            for rule in (default, *special.values())
        ):
            raise ValueError(
                "The lassos behind an effect draw their own folds. Give CV a number of folds."
            )
        return Tuning(default, special, post, standardize, seed)


class Lasso(NamedTuple):
    #: The selected candidates, and their lasso coefficients.
    support: Indices
    values: Floats
    rule: str
    notes: list[str]
    #: The candidates that could not enter, and the sets of which only the first could.
    constant: list[int]
    twins: list[list[int]]


@dataclass(frozen=True)
class Learner:
    within: Within
    clusters: tuple[Factor, ...]
    #: Never penalised.
    forced: Block
    candidates: Block
    tuning: Tuning

    def take(self, rows: Indices) -> Learner:
        clusters = tuple(cluster.take(rows) for cluster in self.clusters)
        return Learner(
            self.within.take(rows),
            clusters,
            self.forced.take_rows(rows),
            self.candidates.take_rows(rows),
            self.tuning,
        )

    def widened(self, forced: list[Block], candidates: Block) -> Learner:
        """With more unpenalised columns, and with `candidates` ahead of the present ones."""
        return replace(
            self,
            forced=stack([self.forced, *forced]),
            candidates=stack([candidates, self.candidates]),
        )

    def select(self, variables: Block) -> list[Lasso]:
        """One lasso for each column. Plug-in lassos share one pass over the candidates."""
        if not self.candidates.width:
            return [Lasso(np.empty(0, np.intp), np.empty(0), "", [], [], [])] * variables.width
        columns = list(np.ascontiguousarray(variables.dense().T))
        if not self.tuning.special:
            return self._select(self.tuning.default, columns)
        rules = [self.tuning.special.get(name, self.tuning.default) for name in variables.names]
        lassos: dict[int, Lasso] = {}
        for rule in dict.fromkeys(rules):
            sharing = [j for j, other in enumerate(rules) if other == rule]
            lassos.update(
                zip(sharing, self._select(rule, [columns[j] for j in sharing]), strict=True)
            )
        return [lassos[j] for j in range(len(rules))]

    def _select(self, rule: Rule, columns: list[Floats]) -> list[Lasso]:
        def task(x: Block, factors: Floats, y: Floats) -> Task:
            objective = Objective(
                factors, standardize=self.tuning.standardize, intercept=self.within.intercept
            )
            return Task(x, y, self.within, objective, self.clusters, self.tuning.seed)

        width = self.candidates.width
        if isinstance(rule, Plugin):
            choices = plugin_choices(
                task(self.candidates, np.ones(width), columns[0]), rule, columns[1:], self.forced
            )
        else:
            x, factors = (
                stack([self.candidates, self.forced]),
                np.repeat([1.0, 0.0], [width, self.forced.width]),
            )
            choices = [choose(task(x, factors, y), rule) for y in columns]
        return [_lasso(choice, width) for choice in choices]

    def residuals(
        self, variables: Block, training: Indices | None = None
    ) -> tuple[Floats, list[Lasso]]:
        """What lassos fitted to the `training` rows, or to all, leave of each column in every row.

        A column that the selected candidates explain in full leaves exactly zero.
        """
        teacher = self if training is None else self.take(training)
        rows = slice(None) if training is None else training
        lassos = teacher.select(variables if training is None else variables.take_rows(training))
        out = np.array(variables.dense(), order="F")

        def basis_of(block: Block) -> Basis:
            return Basis.of(
                teacher.within, block if training is None else block.take_rows(training)
            )

        unpenalised = basis_of(self.forced)
        for left, lasso in zip(out.T, lassos, strict=True):
            chosen = self.candidates.take(lasso.support, self.within.threads)
            columns = stack([self.forced, chosen])
            basis = basis_of(columns) if chosen.width else unpenalised
            if not basis.residual(left[rows]).any():
                left[:] = 0
                continue
            if not self.tuning.post:
                left -= chosen.times(lasso.values)
                columns, basis = self.forced, unpenalised
            coef, intercept = basis.regress(left[rows], columns.width)
            left -= columns.times(coef) + intercept
        if self.within.effects:
            # Held-out rows may have levels of their own, so the effects come from all rows.
            out = self.within.whiten(out).values / self.within.root[:, None]
        return out, lassos


def _lasso(choice: Choice, candidates: int) -> Lasso:
    """Unpenalised columns, which may follow the candidates, are left out."""
    support, values = choice.fits.nonzero(choice.position)
    size, columns = support.searchsorted(candidates), choice.fits.columns
    constant = [j for j in columns.constant if j < candidates]
    twins = [group for group in columns.twins if max(group) < candidates]
    return Lasso(support[:size], values[:size], choice.rule, choice.notes, constant, twins)
