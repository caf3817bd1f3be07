"""A formula and a frame become a `Sample`: which rows are used, and the columns of each role."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .arrays import as_factor, as_vector, check_rows
from .block import Block, Floats, Indices, Mask, stack
from .checks import choice, count, listing, warn
from .encoder import Encoder, evaluate, identity, variables
from .factor import Factor, cross
from .formula import Atom, Formula, Term, parse
from .frame import Frame
from .sample import Recipe, Sample, binary, check_weights, cluster_list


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
        self._cluster_terms, self._cluster_arrays = _clusters(reading.cluster, frame)
        vectors = {"weights": reading.weights, "folds": reading.folds}
        named = [value for value in vectors.values() if isinstance(value, str)]
        reserved = [*named, *variables(self._cluster_terms, frame)]
        formula = self.formula = parse(text, frame.names, reserved)
        if selecting is not None:
            marked = any(term.candidate for term in formula.regressors)
            formula.regressors[:] = [
                Term(term.atoms, (term.candidate or not marked) and term.name not in selecting)
                for term in formula.regressors
            ]
        _check_roles(formula)
        self._intercept = bool(formula.effects) or (formula.intercept and reading.intercept)
        given = {
            key: value for key, value in vectors.items() if not isinstance(value, (str, type(None)))
        }
        given |= {"cluster": labels for labels in self._cluster_arrays}
        check_rows(
            {"The data frame": len(frame)} | {k: len(v) for k, v in given.items()},
            {"the data": data} | given,
        )
        self.notes: list[str] = []
        self._reserved = reserved
        self.weights = np.empty(0)

    def _settle_rows(self) -> None:
        self._drop_incomplete()
        self.weights = self._weights()

    def _drop_incomplete(self) -> None:
        frame, formula = self.frame, self.formula
        policy = choice("missing", self._reading.missing, ("error", "drop", "indicator"))
        sides = (
            formula.outcomes,
            formula.effects,
            formula.endogenous,
            formula.regressors,
            formula.instruments,
        )
        terms = [term for side in sides for term in side]
        required = dict.fromkeys(
            [*variables([t for t in terms if not t.candidate], frame), *self._reserved]
        )
        gaps = _gaps(frame, list(dict.fromkeys([*required, *variables(terms, frame)])))
        dropped = {name: gap for name, gap in gaps.items() if name in required or policy == "drop"}
        incomplete = np.logical_or.reduce([np.zeros(frame.length, dtype=bool), *dropped.values()])
        if dropped:
            frame.rows = np.flatnonzero(~incomplete)
            if len(frame) < 2:
                raise ValueError(
                    f"Fewer than two rows are complete. Missing values: {_counts(dropped)}."
                )
        left = {name: gap & ~incomplete for name, gap in gaps.items() if (gap & ~incomplete).any()}
        if left and policy == "error":
            lost = np.logical_or.reduce(list(left.values())).sum()
            raise ValueError(
                f"Candidates have missing values: {_counts(left)}. Dropping them would lose {lost:,} of "
                f'{len(frame):,} rows. Pass missing="drop" to do that, or missing="indicator" to '
                "fill them in and add a dummy for each."
            )
        if dropped:
            rows = count(int(incomplete.sum()), "row")
            self.notes.append(
                warn(f"Dropped {rows} of {frame.length:,} with missing values: {_counts(dropped)}.")
            )
        for name in left:
            self._fill(name)
        if left:
            self.notes.append(f"Filled in and flagged missing values: {_counts(left)}.")

    def _fill(self, name: str) -> None:
        """Numbers get their mean and a dummy. A factor gets one more level."""
        values = self.frame.numbers(name)
        if values is None:
            self.frame.fills[name] = "(missing)"
            return
        known = values[~np.isnan(values)]
        self.frame.fills[name] = float(known.mean()) if len(known) else 0.0
        for side in (self.formula.regressors, self.formula.instruments):
            if any(
                name in atom.columns and atom.kind != "category"
                for term in side
                for atom in term.atoms
            ):
                side.append(Term((Atom(f"missing({name})", "missing", (name,)),), True))
                return

    def _weights(self) -> Floats:
        """Rows of zero weight go here, before any transform or level can depend on them."""
        frame, given = self.frame, self._reading.weights
        if given is None:
            return np.ones(len(frame))
        if isinstance(given, str):
            weights = as_vector(frame.for_expression(given), given)
        else:
            weights = as_vector(given, "weights")
            weights = weights if frame.rows is None else weights[frame.rows]
        check_weights(weights, frame.rows)
        self.weights = weights.copy()
        if not weights.all():
            self._keep(np.flatnonzero(weights))
        return self.weights

    def _keep(self, rows: Indices) -> None:
        self.frame.rows = rows if self.frame.rows is None else self.frame.rows[rows]
        self.weights = self.weights[rows]

    def drop_singletons(self, effects: tuple[Factor, ...]) -> tuple[Factor, ...]:
        """Drop the rows that are alone in a fixed effect, until none is."""
        before = len(self.frame)
        while lonely := [
            (sizes == 1)[e.codes] for e in effects if (sizes := np.bincount(e.codes)).min() == 1
        ]:
            rows = np.flatnonzero(~np.logical_or.reduce(lonely))
            if not len(rows):
                raise ValueError(
                    f"Every row is alone in a fixed effect ({listing(e.name for e in effects)}), so no variation is left."
                )
            self._keep(rows)
            effects = tuple(effect.take(rows) for effect in effects)
        if len(self.frame) < before:
            rows_dropped = count(before - len(self.frame), "singleton row")
            self.notes.append(f"Dropped {rows_dropped}, each alone in a fixed effect.")
        return effects

    def for_selection(self) -> tuple[Sample, list[str]]:
        """All regressors as the candidates, and the terms among them that are not to be penalised."""
        formula = self.formula
        if formula.endogenous:
            raise ValueError("This formula has instruments. Use iv() for it.")
        self._settle_rows()
        encoder = self._encoder(formula.regressors, [])
        recipe = Recipe(encoder, formula.effects, self.frame.fills)
        sample = self._sample(groups(formula.effects, self.frame), {"candidates": encoder}, recipe)
        return sample, [term.name for term in formula.regressors if not term.candidate]

    def for_effects(self) -> list[Sample]:
        """One sample for each run of outcomes that are missing in the same rows."""

        def gaps(term: Term) -> list[bytes]:
            return [
                gap.tobytes() for gap in _gaps(self.frame, variables([term], self.frame)).values()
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
        model.frame, model.notes = copy.copy(self.frame), []
        model.frame.fills = {}
        return model

    def _for_effects(self) -> Sample:
        formula = self.formula
        self._settle_rows()
        effects = self.drop_singletons(groups(formula.effects, self.frame))
        encoders = {"endogenous": self._encoder(formula.endogenous, formula.regressors)}
        for side, fixed, free in (
            (formula.regressors, "regressors", "candidates"),
            (formula.instruments, "instruments", "instrument_candidates"),
        ):
            earlier = formula.regressors if side is formula.instruments else []
            encoders[fixed] = self._encoder([term for term in side if not term.candidate], earlier)
            encoders[free] = self._encoder([term for term in side if term.candidate], earlier)
        return self._sample(effects, encoders, Recipe())

    def _encoder(self, terms: Sequence[Term], earlier: Sequence[Term]) -> Encoder:
        spanned = {identity(term.atoms) for term in earlier if not term.candidate}
        for effect in self.formula.effects:
            for size in range(1, len(effect.atoms) + 1):
                spanned.update(map(identity, itertools.combinations(effect.atoms, size)))
        return Encoder(terms, self._intercept, spanned)

    def _sample(
        self, effects: tuple[Factor, ...], encoders: dict[str, Encoder], recipe: Recipe
    ) -> Sample:
        frame, empty = self.frame, Block.empty(len(self.frame))
        outcomes, classes = self._outcomes()
        blocks = {
            role: encoder.encode(frame) for role, encoder in encoders.items() if encoder.terms
        }
        given = [self._labels(labels, "cluster") for labels in self._cluster_arrays]
        clusters = [*groups(self._cluster_terms, frame), *given]
        roles = ("regressors", "candidates", "endogenous", "instruments", "instrument_candidates")
        return Sample(
            outcomes,
            *(blocks.get(role, empty) for role in roles),
            weights=self.weights,
            clusters=tuple(clusters),
            effects=effects,
            intercept=self._intercept,
            classes=classes,
            rows=frame.rows,
            folds=None
            if self._reading.folds is None
            else self._labels(self._reading.folds, "folds"),
            recipe=recipe,
            notes=tuple(self.notes),
        )

    def _labels(self, given: Any, argument: str) -> Factor:
        if isinstance(given, str):
            return self.frame.factor(given)
        factor = as_factor(given, argument)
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
                    f"The outcome {term.name!r} must hold numbers, but it holds {value.levels[0]!r}."
                )
            if isinstance(value, Factor):
                y, classes = binary(value)
                value = Block(y[:, None], [term.name])
            blocks.append(value)
        return stack(blocks), classes


def groups(terms: Sequence[Term], frame: Frame) -> tuple[Factor, ...]:
    """Each term as one factor, whatever the types of its columns."""
    crossed = []
    for term in terms:
        factors = [evaluate(atom, frame, {}, as_factor=True)[0] for atom in term.atoms]
        crossed.append(cross([factor for factor in factors if isinstance(factor, Factor)]))
    return tuple(crossed)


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
    cluster_list([""] * (len(terms) + len(arrays)))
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


def _gaps(frame: Frame, names: list[str]) -> dict[str, Mask]:
    """Where each column that has missing values has them."""
    for name in names:
        frame.require(name)
    plain = list(itertools.compress(names, frame.plain(names)))
    complete: Collection[str] = ()
    if len(plain) > 16:
        complete = set(itertools.compress(plain, ~np.isnan(frame.matrix(plain).sum(axis=0))))
    gaps = {name: frame.missing(name) for name in names if name not in complete}
    return {name: gap for name, gap in gaps.items() if gap.any()}


def _counts(gaps: dict[str, Mask]) -> str:
    return listing(f"{name} ({gap.sum():,})" for name, gap in gaps.items())
