"""From a sample to its results: assign roles, select, estimate, and record."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..algebra.within import Within
from ..data.block import Block, Floats, as_list, stack
from ..data.checks import choice, flag, integer, number, thread_count, warn
from ..data.sample import Sample
from ..deferred import Deferred
from ..selection.folds import Assignment, check_folds, coarsest, random_folds
from ..selection.plugin import FEW_CLUSTERS
from .chosen import named
from .diagnostics import diagnose, wu_hausman
from .equation import Equation
from .errors import Errors
from .estimate import Estimate, median
from .estimators import METHODS, instrumental, least_squares
from .learner import Learner, Tuning
from .procedures import Plan, Roles, double_selection, partialling_out
from .results import Effect, IVEffect
from .supscore import deferred_sup_score
from .system import NotIdentified, System

_SELECTIONS = {
    "double": "double selection",
    "partial": "partialling out",
    "crossfit": "cross-fitting",
}


class Options(NamedTuple):
    """The keywords that the estimators share."""

    targets: Any = None
    method: str = "2sls"
    fuller: float = 1.0
    vcov: str | None = None
    small_sample: bool = True
    penalty: Any = "plugin"
    selection: str = "double"
    post: bool = True
    standardize: bool = True
    folds: Any = 5
    repeats: int | None = None
    seed: int = 0
    threads: int | None = None

    @staticmethod
    def among(arguments: Mapping[str, Any]) -> Options:
        return Options(**{name: arguments[name] for name in Options._fields if name in arguments})

    @property
    def fold_labels(self) -> Any:
        return self.folds if hasattr(self.folds, "__len__") else None


class Pipeline:
    def __init__(self, sample: Sample, options: Options, variables: list[str]) -> None:
        """`variables` are all the outcomes of the call, of which this sample may hold some."""
        self.sample, self.options = sample, options
        self.method = choice("method", options.method, METHODS)
        self.fuller = number("fuller", options.fuller)
        self.selection = choice("selection", options.selection, _SELECTIONS)
        within = Within.of(sample, thread_count(options.threads))
        self.errors = Errors(within, sample.clusters, options.vcov, options.small_sample)
        if self.errors.kind == "bekker" and not sample.endogenous.width:
            raise ValueError('vcov="bekker" is for iv() with method="liml" or "fuller".')
        targets, forced = _targets(sample, options.targets)
        self.errors.free(min(targets.width + sample.endogenous.width, 1))
        variables = [
            *variables,
            *targets.names,
            *sample.endogenous.names,
            *sample.instruments.names,
        ]
        flags = flag("post", options.post), flag("standardize", options.standardize)
        tuning = Tuning.of(options.penalty, variables, *flags, integer("seed", options.seed))
        learner = Learner(within, sample.clusters, forced, sample.candidates, tuning)
        selecting = sample.candidates.width or (
            sample.instrument_candidates.width and self.selection == "crossfit"
        )
        self.selection = self.selection if selecting else ""
        self.roles = Roles(
            sample, targets, learner, lenient=options.targets is None and not selecting
        )
        if not (targets.width or sample.endogenous.width or (self.roles.lenient and within.lead)):
            raise ValueError(
                "The model has no target. Put the variable of interest outside lasso(...) and the "
                "fixed effects."
            )

    def plans(self) -> list[Plan]:
        if self.selection in ("", "double"):
            return double_selection(self.roles)
        self._check_unpenalised()
        return partialling_out(self.roles, self._splits() if self.selection == "crossfit" else None)

    def _check_unpenalised(self) -> None:
        """Residuals from different lassos would hide a dependence among the variables."""
        sample, equation = self.sample, self.roles.equation()
        equation.check(self.errors)
        if sample.endogenous.width:
            try:
                System(equation, sample.outcomes.dense()[:, 0], self.errors)
            except NotIdentified:
                if not sample.instrument_candidates.width:
                    raise

    def results(self) -> list[Effect]:
        with self.sample.explained():
            plans, cautions = self.plans(), self.errors.caution()
            return [self._result(j, plan, cautions) for j, plan in enumerate(plans)]

    def _splits(self) -> list[Assignment]:
        sample, options = self.sample, self.options
        if sample.folds is not None:
            if options.repeats not in (None, 1):
                raise ValueError("repeats needs random folds, so give folds as a number.")
            count, splits = sample.folds.count, [sample.folds.codes]
        else:
            count = integer("folds", options.folds, 2, 1000)
            repeats = 5 if options.repeats is None else integer("repeats", options.repeats, 1, 1000)
            splits = random_folds(
                sample.nobs, count, repeats, options.seed, coarsest(sample.clusters)
            )
        for split in splits:
            check_folds(split, count, None)
        return splits

    def _result(self, outcome: int, plan: Plan, cautions: list[str]) -> Effect:
        sample, selection = self.sample, plan.selection
        controls, instruments = sample.candidates, sample.instrument_candidates
        estimate, system = self._estimate(plan)
        method = METHODS[self.method] if sample.endogenous.width else "OLS"
        notes = [*sample.notes, *cautions, *selection.notes(controls, instruments), *estimate.notes]
        fields: dict[str, Any] = {
            "method": f"{method} after {_SELECTIONS[self.selection]}" if self.selection else method,
            "outcome": sample.outcomes.names[outcome],
            "estimate": estimate,
            "nobs": sample.nobs,
            "fixed_effects": [effect.name for effect in sample.effects],
            "control_selection": named(controls, selection.controls),
            "instrument_selection": named(instruments, selection.instruments),
            "rule": selection.rule,
            "notes": notes,
            "_unadjusted": self._unadjusted(outcome, plan) if controls.width else None,
        }
        if not sample.endogenous.width:
            return Effect(**fields)
        arguments = (self.roles, outcome, list(selection.controls), self.errors.classical)
        return IVEffect(
            **fields,
            endogenous=list(sample.endogenous.names),
            few_clusters=instruments.width > 0 and 0 < self.errors.groups < FEW_CLUSTERS,
            _diagnostics=None if system is None else Deferred(partial(diagnose, system)),
            _wu_hausman=None if system is None else Deferred(partial(wu_hausman, system)),
            _sup_score=deferred_sup_score(*arguments) if instruments.width else None,
        )

    def _estimate(self, plan: Plan) -> tuple[Estimate, System | None]:
        """Of several splits, the one nearest to the median gives the diagnostics."""
        try:
            fits = [_fit(*pair, self.errors, self.method, self.fuller) for pair in plan.equations]
        except NotIdentified as error:
            if not self.sample.instrument_candidates.width:
                raise
            none = "No instrument was selected: none predicts the treatment well enough."
            reason = error if plan.selection.instruments else none
            missing = Estimate.missing(plan.equations[0][0].target_names, self.errors.label)
            remedy = "; see weak_iv_set()" if self.sample.endogenous.width == 1 else ""
            missing.notes.append(warn(f"{reason} There is no estimate{remedy}."))
            return missing, None
        estimate, nearest = median([estimate for estimate, _ in fits])
        return estimate, fits[nearest][1]

    def _unadjusted(self, outcome: int, plan: Plan) -> Deferred[Estimate]:
        """The estimate without any candidate control."""
        equation = self.roles.equation((), list(plan.selection.instruments)).copy()
        y = self.sample.outcomes.dense()[:, outcome].copy()
        errors, method, fuller = self.errors, self.method, self.fuller

        def compute() -> Estimate:
            try:
                return _fit(equation, y, errors, method, fuller)[0]
            except ValueError:
                # It is only a comparison, and its absence must not cost the summary.
                return Estimate.missing(equation.target_names, errors.label)

        return Deferred(compute)


def _fit(
    equation: Equation, y: Floats, errors: Errors, method: str, fuller: float
) -> tuple[Estimate, System | None]:
    if not equation.endogenous.width:
        return least_squares(equation, y, errors), None
    system = System(equation, y, errors)
    return instrumental(system, method, fuller), system


def _targets(sample: Sample, wanted: Any) -> tuple[Block, Block]:
    """The exogenous regressors that get inference, and the others. Endogenous ones always do."""
    regressors = sample.regressors
    if wanted is None or (isinstance(wanted, slice) and wanted.stop == regressors.width):
        return regressors, Block.empty(sample.nobs)
    if isinstance(wanted, slice):
        positions = np.arange(regressors.width)[wanted]
    else:
        for name in set(as_list(wanted)) & {*sample.candidates.sources} - {*regressors.sources}:
            raise ValueError(
                f"targets names {name!r}, which is inside lasso(...). Move it outside."
            )
        positions = stack([regressors, sample.endogenous]).locate(wanted, "targets")
    chosen = np.zeros(regressors.width + sample.endogenous.width, dtype=bool)
    chosen[positions] = True
    chosen = chosen[: regressors.width]
    return regressors.take(np.flatnonzero(chosen)), regressors.take(np.flatnonzero(~chosen))
