"""A formula and a frame become a `Sample`, with the columns of each role."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Callable, Iterable, Sequence, Set
from typing import Any, NamedTuple

from .arrays import as_factor, as_vector, check_rows
from .block import Block, Floats, Mask, stack
from .checks import choice
from .encoder import Encoder, evaluate, groups, variables
from .factor import Factor
from .formula import parse
from .frame import Frame
from .rows import POLICIES, Rows
from .sample import ROLES, Recipe, Sample, binary, check_dimensions, cluster_list
from .terms import Atom, Term, identity, run_of, singled_out, spans


class Reading(NamedTuple):
    """What a call says about its data, apart from the formula."""

    weights: Any = None
    cluster: Any = None
    missing: str = "error"
    logit: bool = False
    #: False overrides the formula's intercept.
    intercept: bool = True
    folds: Any = None
    threads: int = 1


class Model:
    """A formula read against a frame."""

    def __init__(
        self, text: str, data: Any, reading: Reading, *, selecting: Set[str] | None = None
    ) -> None:
        """If `selecting` is given, every regressor that it does not name is a candidate, unless
        the formula marks the candidates itself."""
        if data is None:
            raise TypeError("A formula needs a data frame as the second argument.")
        frame = self.frame = Frame(data)
        self._reading = reading
        self._cluster_terms, arrays = _clusters(reading.cluster, frame)
        named = [value for value in (reading.weights, reading.folds) if isinstance(value, str)]
        self._reserved = (*named, *variables(self._cluster_terms, frame))
        formula = self.formula = parse(text, frame.names, self._reserved)
        if selecting is not None:
            marked = any(term.candidate for term in formula.regressors)
            regressors = [
                Term(t.atoms, (t.candidate or not marked) and (t.is_run or t.name not in selecting))
                for t in singled_out(formula.regressors, selecting)
            ]
            self.formula = formula._replace(regressors=tuple(regressors))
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

    def _all_terms(self) -> list[Term]:
        formula, reserved = self.formula, run_of(self._reserved, candidate=False, implicit=False)
        first = [*formula.outcomes, *formula.effects, *formula.endogenous]
        return [*first, *formula.regressors, *formula.instruments, reserved]

    def _gaps(self, terms: Iterable[Term]) -> dict[str, Mask]:
        return self.frame.gaps(variables(terms, self.frame), self._reading.threads)

    def _settle_rows(self, gaps: dict[str, Mask] | None = None) -> Rows:
        """Looks for the `gaps`, unless they are given."""
        frame, terms = self.frame, self._all_terms()
        rows = Rows(frame, self._weights)
        policy = choice("missing", self._reading.missing, POLICIES)
        gaps = self._gaps(terms) if gaps is None else gaps
        required = {*variables([t for t in terms if not t.candidate], frame)} if gaps else ()
        for name in rows.settle(gaps, required, policy):
            if not isinstance(frame.fills[name], str):
                self._flag(name)
        return rows

    def _flag(self, name: str) -> None:
        """Add a dummy for a column that was filled in, unless it is only used as a factor."""
        dummy = Term((Atom(f"missing({name})", "missing", (name,)),), True)
        for side in ("regressors", "instruments"):
            terms = getattr(self.formula, side)
            if any(name in a.columns and a.kind != "category" for t in terms for a in t.atoms):
                extended: dict[str, Any] = {side: (*terms, dummy)}
                self.formula = self.formula._replace(**extended)
                return

    def for_selection(self) -> tuple[Sample, list[str]]:
        """All regressors as the candidates, and the terms among them to leave unpenalised."""
        if self.formula.endogenous:
            raise ValueError("This formula has instruments. Use iv() for it.")
        # A gap in a numeric candidate can only be an error, and the fit will come upon it.
        terms = singled_out(self._all_terms(), self.frame.irregular)
        others = (term for term in terms if not (term.candidate and term.is_run))
        hopeful = self._reading.missing == "error" and not self._gaps(others)
        rows, formula = self._settle_rows({} if hopeful else None), self.formula
        encoder = self._encoder(formula.regressors, [])
        recipe = Recipe(encoder, formula.effects, self.frame.fills)
        effects, check = groups(formula.effects, self.frame), self._settle_rows if hopeful else None
        sample = self._sample(rows, effects, {"candidates": encoder}, recipe, check)
        kept = [name for term in formula.regressors if not term.candidate for name in term.names]
        present = set(sample.candidates.sources) if kept else ()
        return sample, [name for name in kept if name in present]

    def for_effects(self) -> list[Sample]:
        """One sample for each run of outcomes that are missing in the same rows."""

        def gaps(term: Term) -> list[bytes]:
            return [gap.tobytes() for gap in self._gaps([term]).values()]

        if len(self.formula.outcomes) == 1:
            return [self._for_effects()]
        runs = itertools.groupby(self.formula.outcomes, gaps)
        return [self._only(tuple(run))._for_effects() for _, run in runs]

    def _only(self, outcomes: tuple[Term, ...]) -> Model:
        model = copy.copy(self)
        model.formula, model.frame = self.formula._replace(outcomes=outcomes), copy.copy(self.frame)
        model.frame.fills = {}
        return model

    def _for_effects(self) -> Sample:
        rows, formula = self._settle_rows(), self.formula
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
        spanned = {span for term in earlier for span in spans(term)} if terms else set()
        for effect in self.formula.effects:
            for size in range(1, len(effect.atoms) + 1):
                spanned.update(map(identity, itertools.combinations(effect.atoms, size)))
        return Encoder(terms, self._intercept, spanned)

    def _sample(
        self,
        rows: Rows,
        effects: tuple[Factor, ...],
        encoders: dict[str, Encoder],
        recipe: Recipe,
        check_gaps: Callable[[], object] | None = None,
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
            check_gaps=check_gaps,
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
                y, classes = binary(value, self.frame.rows)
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
