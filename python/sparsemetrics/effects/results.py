"""Estimated effects."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..data.block import Floats
from ..data.checks import choice, number, public
from ..data.labelled import series, table
from ..deferred import Deferred
from ..result import Result, Tabular
from .chosen import Selected
from .diagnostics import Diagnostics, Strength, Test
from .estimate import Estimate
from .multiple import null_draws, step_down
from .weak import ConfidenceSet, InvertedTest, SupScore

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from ..report.column import Column
    from ..report.summary import Summary

_DRAWS = 20_000


@dataclass(frozen=True, eq=False, repr=False)
class Effect(Tabular):
    """Estimates of the targets. Controls, selected or not, get no standard errors."""

    method: str
    outcome: str
    estimate: Estimate
    nobs: int
    fixed_effects: list[str]
    control_selection: Selected
    instrument_selection: Selected
    #: How the penalties were chosen, if there was selection.
    rule: str
    notes: list[str]
    _unadjusted: Deferred[Estimate] | None

    def _by_target(self, values: Floats, name: str) -> pd.Series[float]:
        return series(values, self.estimate.names, name)

    @cached_property
    def coef(self) -> pd.Series[float]:
        return self._by_target(self.estimate.coef, "coef")

    @cached_property
    def se(self) -> pd.Series[float]:
        return self._by_target(self.estimate.se, "se")

    @cached_property
    def tstat(self) -> pd.Series[float]:
        return self._by_target(self.estimate.tstat, "t")

    @cached_property
    def pvalue(self) -> pd.Series[float]:
        return self._by_target(self.estimate.pvalue, "pvalue")

    @property
    def vcov(self) -> pd.DataFrame:
        """The covariance matrix of the estimates."""
        names = self.estimate.names
        return table(dict(zip(names, self.estimate.covariance, strict=True)), names)

    @property
    def dof(self) -> float:
        """The degrees of freedom of the t statistics."""
        return self.estimate.dof

    @property
    def r2(self) -> float:
        """It counts what fixed effects explain. After partialling out, it is between residuals."""
        return self.estimate.r2

    @property
    def identified(self) -> bool:
        return not np.isnan(self.estimate.coef).all()

    @property
    def control_coef(self) -> pd.Series[float]:
        controls = self.estimate.controls
        return series(np.array(list(controls.values())), list(controls), "coef")

    @property
    def selected_controls(self) -> list[str]:
        return list(self.control_selection.chosen_by)

    @property
    def selected_instruments(self) -> list[str]:
        return list(self.instrument_selection.chosen_by)

    @property
    def chosen_by(self) -> dict[str, list[str]]:
        """For each selected control, the variables that it predicts."""
        return self.control_selection.chosen_by

    @property
    def without_candidates(self) -> Estimate | None:
        """The estimate with no candidate control, if controls were selected."""
        return None if self._unadjusted is None else self._unadjusted.get()

    def confint(
        self, level: float = 0.95, *, simultaneous: bool = False, draws: int = _DRAWS, seed: int = 0
    ) -> pd.DataFrame:
        """Confidence intervals. Simultaneous ones cover all targets together."""
        estimate = self.estimate
        critical = estimate.critical(number("level", level, 0, 1, strict=True))
        if simultaneous and np.count_nonzero(estimate.se > 0) > 1:
            critical = max(
                critical, float(np.quantile(self._null_draws(draws, seed).max(axis=1), level))
            )
        margin = critical * estimate.se
        return table(
            {"lower": estimate.coef - margin, "upper": estimate.coef + margin}, estimate.names
        )

    def romano_wolf(self, *, draws: int = _DRAWS, seed: int = 0) -> pd.Series[float]:
        """P-values that control the chance of any false rejection among the targets."""
        adjusted, usable = self.estimate.pvalue, self.estimate.se > 0
        if np.count_nonzero(usable) > 1:
            stepped = step_down(self.estimate.tstat[usable], self._null_draws(draws, seed))
            adjusted[usable] = np.maximum(adjusted[usable], stepped)
        return self._by_target(adjusted, "pvalue")

    def _null_draws(self, draws: int, seed: int) -> Floats:
        usable = self.estimate.se > 0
        return null_draws(self.estimate.covariance[np.ix_(usable, usable)], self.dof, draws, seed)

    def tidy(self, level: float = 0.95) -> pd.DataFrame:
        estimate, bounds = self.estimate, self.confint(level).to_numpy()
        columns = {
            "estimate": estimate.coef,
            "se": estimate.se,
            "t": estimate.tstat,
            "pvalue": estimate.pvalue,
        }
        return table(
            {"term": estimate.names, **columns, "lower": bounds[:, 0], "upper": bounds[:, 1]}
        )

    def summary(self) -> Summary:
        from .describe import describe

        return describe(self)

    @public
    def plot(
        self,
        kind: str | None = None,
        *,
        ax: Axes | None = None,
        level: float = 0.95,
        terms: Any = None,
        top: int | None = None,
    ) -> Axes:
        """Draw the interval of each target, or of `terms`. The only kind is "coef".

        top: the most rows. Those with the largest t statistics are kept.
        """
        from .draw import targets

        choice("kind", "coef" if kind is None else kind, ["coef"])
        return targets(self, ax, level, terms, top)

    def _column(self) -> Column:
        from .describe import column

        return column(self)

    def __repr__(self) -> str:
        from ..report.summary import figure

        rows = zip(
            self.estimate.names, self.estimate.coef.tolist(), self.estimate.se.tolist(), strict=True
        )
        shown = [
            f"{name} {figure(coef)} ({figure(se)})"
            for name, coef, se in rows
            if name != "Intercept" or len(self.estimate.names) == 1
        ]
        found = (
            ", ".join(shown[:3]) + ", ..." * (len(shown) > 3)
            if self.identified
            else "not identified"
        )
        return f"<{self.method} of {self.outcome}: {found}>"


@dataclass(frozen=True, eq=False, repr=False)
class IVEffect(Effect):
    endogenous: list[str]
    #: Whether there are too few clusters to trust the selection of instruments.
    few_clusters: bool
    _diagnostics: Deferred[Diagnostics] | None
    _wu_hausman: Deferred[Test] | None
    _sup_score: Deferred[SupScore] | None

    @property
    def diagnostics(self) -> Diagnostics | None:
        """None if no instrument was selected."""
        return None if self._diagnostics is None else self._diagnostics.get()

    @property
    def first_stage(self) -> pd.DataFrame:
        """The strength of the instruments for each endogenous regressor. Selection flatters it."""
        found = self.diagnostics
        rows = (
            np.full((len(self.endogenous), len(Strength._fields)), np.nan)
            if found is None
            else np.array(found.strengths)
        )
        return table(dict(zip(Strength._fields, rows.T, strict=True)), self.endogenous)

    @property
    def reduced_form(self) -> pd.DataFrame:
        """The coefficient of each instrument for the outcome and in each first stage."""
        found, equations = self.diagnostics, [self.outcome, *self.endogenous]
        names, coef, se = (
            ([], np.empty(0), np.empty(0))
            if found is None
            else (found.instruments, found.coef, found.se)
        )
        labels = {"equation": np.repeat(equations, len(names)), "term": names * len(equations)}
        return table({**labels, "estimate": coef.ravel("F"), "se": se.ravel("F")})

    @property
    def weak(self) -> bool:
        return self.diagnostics is None or self.diagnostics.weak

    @property
    def sargan(self) -> Test | None:
        """The homoskedastic test of the overidentifying restrictions, if there are any."""
        return None if self.diagnostics is None else self.diagnostics.sargan

    @property
    def hansen_j(self) -> Test | None:
        """The robust test of the overidentifying restrictions, if there are any."""
        return None if self.diagnostics is None else self.diagnostics.hansen

    @property
    def wu_hausman(self) -> Test | None:
        """The F test that the endogenous regressors are in fact exogenous."""
        return None if self._wu_hausman is None else self._wu_hausman.get()

    @property
    def kappa(self) -> float:
        return self.estimate.kappa

    def weak_iv_set(self, level: float = 0.95, term: str | None = None) -> ConfidenceSet:
        """The Anderson-Rubin set, or after selecting instruments the sup-score set."""
        return self._test().confidence_set(
            number("level", level, 0, 1, strict=True), self._position(term)
        )

    def weak_iv_pvalue(self, value: float = 0.0, term: str | None = None) -> float:
        """The p-value of the test behind `weak_iv_set`, for the effect `value`."""
        return self._test().pvalue(number("value", value, -np.inf), self._position(term))

    @public
    def plot(
        self,
        kind: str | None = None,
        *,
        ax: Axes | None = None,
        level: float = 0.95,
        terms: Any = None,
        top: int | None = None,
    ) -> Axes:
        """Draw "coef", "first_stage", "reduced_form", "visual_iv" or the "weak_iv" p-value curve.

        kind: by default "coef", or "weak_iv" when the usual interval cannot be trusted.
        terms: the targets to draw, or for the other kinds, which endogenous regressor.
        top: the most rows. Those with the largest t statistics are kept.
        """
        from .draw import instrumented

        return instrumented(self, kind, ax, level, terms, top)

    def _test(self) -> InvertedTest:
        if self._sup_score is not None:
            return self._sup_score.get()
        assert self.diagnostics is not None
        return self.diagnostics.anderson_rubin

    def _position(self, term: str | None) -> int:
        only = term is None and len(self.endogenous) == 1
        return 0 if only else self.endogenous.index(choice("term", term, self.endogenous))


class Effects(dict[str, Any], Result):
    """The result for each of several outcomes."""

    @property
    def notes(self) -> list[str]:  # type: ignore[override]
        return list(dict.fromkeys(note for effect in self.values() for note in effect.notes))

    def tidy(self, level: float = 0.95) -> pd.DataFrame:
        import pandas as pd

        tables: dict[str, pd.DataFrame] = {
            outcome: effect.tidy(level) for outcome, effect in self.items()
        }
        return pd.concat(tables, names=["outcome"]).reset_index(level=0).reset_index(drop=True)

    def summary(self) -> Summary:
        from .describe import describe_several

        return describe_several(self)

    @public
    def plot(
        self,
        kind: str | None = None,
        *,
        ax: Axes | None = None,
        level: float = 0.95,
        terms: Any = None,
        top: int | None = None,
    ) -> Axes:
        """Draw the intervals of every outcome, with the options of `Effect.plot`."""
        from .draw import several

        choice("kind", "coef" if kind is None else kind, ["coef"])
        return several(self, ax, level, terms, top)

    def to_list(self) -> list[Any]:
        """The results in order, which maketables reads as a column each."""
        return list(self.values())
