"""A formula and a frame become a `Sample`, with the columns of each role."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from .arrays import as_factor, as_vector, check_rows
from .block import Block, Floats, stack
from .checks import choice
from .encoder import Encoder, evaluate, groups, identity, variables
from .factor import Factor
from .formula import Atom, Formula, Term, parse
from .frame import Frame
from .rows import POLICIES, Rows, find_gaps
from .sample import ROLES, Recipe, Sample, binary, check_dimensions, cluster_list


@dataclass(frozen=True)
class Reading:
    """What a call says about its data, apart from the formula."""

    weights: Any = None
    cluster: Any = None
    missing: str = "error"
    logit: bool = False
    #: False overrides the formula's intercept.
    intercept: bool = True
    folds: Any = None


class Model:
    """A formula read against a frame."""

    def __init__(
        self, text: str, data: Any, reading: Reading, *, selecting: Collection[str] | None = None
    ) -> None:
        """If `selecting` is given, every regressor that it does not name is a candidate, unless
        the formula marks the candidates itself."""
        if data is None:
            raise TypeError("A formula needs a data frame as the second argument.")
        frame = self.frame = Frame(data)
        self._reading = reading
        self._cluster_terms, arrays = _clusters(reading.cluster, frame)
        named = [value for value in (reading.weights, reading.folds) if isinstance(value, str)]
        self._reserved = [*named, *variables(self._cluster_terms, frame)]
        formula = self.formula = parse(text, frame.names, self._reserved)
        if selecting is not None:
            marked = any(term.candidate for term in formula.regressors)
            formula.regressors[:] = [
                Term(term.atoms, (term.candidate or not marked) and term.name not in selecting)
                for term in formula.regressors
            ]
        _check_roles(formula)
        self._intercept = bool(formula.effects) or (formula.intercept and reading.intercept)
        self._weights = _weights(reading.weights, frame)
        self._clusters = [as_factor(labels, "cluster") for labels in arrays]
        unnamed = reading.folds is not None and not isinstance(reading.folds, str)
        self._folds = as_factor(reading.folds, "folds") if unnamed else None
        check_rows(
            [
                ("The data frame", len(frame), data),
                ("weights", self._weights, reading.weights),
                ("folds", self._folds, reading.folds),
                *(("cluster", *pair) for pair in zip(self._clusters, arrays, strict=True)),
            ]
        )

    def _settle_rows(self) -> Rows:
        frame, formula = self.frame, self.formula
        terms = [*formula.outcomes, *formula.effects, *formula.endogenous]
        terms += [*formula.regressors, *formula.instruments]
        required = [*variables([t for t in terms if not t.candidate], frame), *self._reserved]
        rows = Rows(frame, self._weights)
        policy = choice("missing", self._reading.missing, POLICIES)
        for name in rows.settle(required, variables(terms, frame), policy):
            if not isinstance(frame.fills[name], str):
                self._flag(name)
        return rows

    def _flag(self, name: str) -> None:
        """Add a dummy for a column that was filled in, unless it is only used as a factor."""
        for side in (self.formula.regressors, self.formula.instruments):
            atoms = (atom for term in side for atom in term.atoms)
            if any(name in atom.columns and atom.kind != "category" for atom in atoms):
                side.append(Term((Atom(f"missing({name})", "missing", (name,)),), True))
                return

    def for_selection(self) -> tuple[Sample, list[str]]:
        """All regressors as the candidates, and the terms among them to leave unpenalised."""
        formula = self.formula
        if formula.endogenous:
            raise ValueError("This formula has instruments. Use iv() for it.")
        rows = self._settle_rows()
        encoder = self._encoder(formula.regressors, [])
        recipe = Recipe(encoder, formula.effects, self.frame.fills)
        sample = self._sample(
            rows, groups(formula.effects, self.frame), {"candidates": encoder}, recipe
        )
        present = set(sample.candidates.sources)
        return sample, [t.name for t in formula.regressors if not t.candidate and t.name in present]

    def for_effects(self) -> list[Sample]:
        """One sample for each run of outcomes that are missing in the same rows."""

        def gaps(term: Term) -> list[bytes]:
            return [
                gap.tobytes()
                for gap in find_gaps(self.frame, variables([term], self.frame)).values()
            ]

        outcomes = self.formula.outcomes
        runs = (
            [list(run) for _, run in itertools.groupby(outcomes, gaps)]
            if len(outcomes) > 1
            else [outcomes]
        )
        return [self._only(run)._for_effects() for run in runs]

    def _only(self, outcomes: list[Term]) -> Model:
        model, formula = copy.copy(self), self.formula
        model.formula = replace(
            formula,
            outcomes=outcomes,
            regressors=[*formula.regressors],
            instruments=[*formula.instruments],
        )
        model.frame = copy.copy(self.frame)
        model.frame.fills = {}
        return model

    def _for_effects(self) -> Sample:
        formula = self.formula
        rows = self._settle_rows()
        effects = rows.drop_singletons(groups(formula.effects, self.frame))
        encoders = {"endogenous": self._encoder(formula.endogenous, formula.regressors)}
        for side, fixed, free in (
            (formula.regressors, "regressors", "candidates"),
            (formula.instruments, "instruments", "instrument_candidates"),
        ):
            earlier = formula.regressors if side is formula.instruments else []
            encoders[fixed] = self._encoder([term for term in side if not term.candidate], earlier)
            encoders[free] = self._encoder([term for term in side if term.candidate], earlier)
        return self._sample(rows, effects, encoders, Recipe())

    def _encoder(self, terms: Sequence[Term], earlier: Sequence[Term]) -> Encoder:
        spanned = {identity(term.atoms) for term in earlier if not term.candidate}
        for effect in self.formula.effects:
            for size in range(1, len(effect.atoms) + 1):
                spanned.update(map(identity, itertools.combinations(effect.atoms, size)))
        return Encoder(terms, self._intercept, spanned)

    def _sample(
        self, rows: Rows, effects: tuple[Factor, ...], encoders: dict[str, Encoder], recipe: Recipe
    ) -> Sample:
        frame, folds = self.frame, self._reading.folds
        blocks: dict[str, Any] = dict.fromkeys(ROLES, Block.empty(len(frame)))
        blocks["outcomes"], classes = self._outcomes()
        blocks |= {role: coder.encode(frame) for role, coder in encoders.items() if coder.terms}
        split = None if self._folds is None else self._narrow(self._folds)
        return Sample(
            **blocks,
            weights=rows.weights,
            clusters=(*groups(self._cluster_terms, frame), *map(self._narrow, self._clusters)),
            effects=effects,
            intercept=self._intercept,
            classes=classes,
            rows=frame.rows,
            folds=frame.factor(folds) if isinstance(folds, str) else split,
            recipe=recipe,
            notes=tuple(rows.notes),
        )

    def _narrow(self, factor: Factor) -> Factor:
        return factor if self.frame.rows is None else factor.take(self.frame.rows)

    def _outcomes(self) -> tuple[Block, tuple[Any, ...]]:
        blocks, classes = [], tuple[Any, ...]()
        for term in self.formula.outcomes:
            if len(term.atoms) > 1:
                raise ValueError(
                    f"The outcome {term.name!r} is an interaction. Write a product as I(a*b)."
                )
            value, _ = evaluate(term.atoms[0], self.frame, {}, as_factor=self._reading.logit)
            if isinstance(value, Factor) and not self._reading.logit:
                raise ValueError(
                    f"The outcome {term.name!r} must hold numbers, but it holds "
                    f'{value.levels[0]!r}. For two classes, use family="binomial".'
                )
            if isinstance(value, Factor):
                y, classes = binary(value)
                value = Block(y[:, None], [term.name])
            blocks.append(value)
        return stack(blocks), classes


def _weights(given: Any, frame: Frame) -> Floats | None:
    if not isinstance(given, str):
        return None if given is None else as_vector(given, "weights")
    values = frame.variable(given)
    if isinstance(values, Factor):
        raise ValueError(f"The weights {given!r} must be numbers, not {values.levels[0]!r}.")
    return values


def _clusters(cluster: Any, frame: Frame) -> tuple[list[Term], list[Any]]:
    """The dimensions that are named, written like fixed effects, and those given as arrays."""
    terms, arrays = [], []
    for entry in cluster_list(cluster):
        if not isinstance(entry, str):
            arrays.append(entry)
        elif entry in frame or not any(mark in entry for mark in "+^`"):
            terms.append(Term((Atom(entry, "column", (entry,)),)))
        else:
            terms += parse(f"y ~ 1 | {entry}", ()).effects
    check_dimensions(len(terms) + len(arrays))
    return terms, arrays


def _check_roles(formula: Formula) -> None:
    roles = {
        "an outcome": formula.outcomes,
        "endogenous": formula.endogenous,
        "a regressor": formula.regressors,
        "an instrument": formula.instruments,
    }
    seen: dict[str, str] = {}
    for role, terms in roles.items():
        for term in terms:
            first = seen.setdefault(term.name, role)
            # An instrument that is also a regressor is merely redundant.
            if first not in (role, "a regressor"):
                raise ValueError(
                    f"{term.name!r} is both {first} and {role}. It can have only one role."
                )
