"""Lasso, ridge and elastic net at a penalty that is given or chosen."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..data.block import Floats, as_list
from ..data.checks import flag, number, public
from ..deferred import Deferred
from .information import CriterionCurve
from .inputs import Options, fit_notes, load
from .linear import Layout, LinearFit
from .path import Path, method_name
from .refit import deferred_refit, linear_fit
from .rules import CV, Rule, as_rule
from .tuning import choose_mix
from .validation import CVCurve

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ..report.summary import Summary


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PenalizedFit(LinearFit):
    lambda_: float
    l1_ratio: float
    #: The largest violation of an optimality condition, as a share of lambda.
    kkt: float
    #: The share of the deviance that the fit explains in its own sample.
    explained: float
    #: How the penalty was chosen.
    rule: str
    #: The fits among which it was chosen, which may be this one alone.
    path: Path
    cv: CVCurve | None
    criterion: CriterionCurve | None
    _post: Deferred[LinearFit]

    @property
    def post(self) -> LinearFit:
        """The unpenalised fit on the selected columns."""
        return self._post.get()

    def summary(self) -> Summary:
        from ..report.summary import figure, summarize

        mix = f", l1_ratio {self.l1_ratio:g}" if 0 < self.l1_ratio < 1 else ""
        facts = [f"Penalty {figure(self.lambda_)}{mix}, chosen by {self.rule}."]
        if self.cv is not None:
            m = int(abs(self.cv.lambdas - self.lambda_).argmin())
            mean, se = figure(float(self.cv.mean[m])), figure(float(self.cv.se[m]))
            facts.append(f"Held-out {self.cv.score}: {mean} (se {se}).")
        facts.append(
            f"{self.layout.describe()} Explained in sample: {self.explained:.1%}. "
            f"KKT violation: {self.kkt:.0e} of lambda."
        )
        return summarize(self._title(), [self._table(self._sd), *facts], self.notes)

    @public
    def plot(
        self,
        kind: str | None = None,
        *,
        ax: Axes | None = None,
        top: int | None = None,
        terms: Any = None,
        standardize: bool = True,
    ) -> Axes:
        """Draw the "cv" curve, the "criterion", the coefficients' "path", or "coef" as bars.

        kind: by default, the first of these that the fit has.
        top, terms: how many columns to name, or which.
        standardize: show coefficients per standard deviation of their column.
        """
        from .draw import penalized

        return penalized(self, kind, ax, top, terms, standardize)

    @property
    def _sd(self) -> Floats:
        """Of the selected columns."""
        return self.path.sd[np.isin(self.path.support, self.support)]

    def _stats(self) -> dict[str, object]:
        return super()._stats() | {"penalty": f"{self.lambda_:.3g}"}


@public
def elastic_net(
    X: Any,
    y: Any = None,
    penalty: Rule = "cv",
    *,
    l1_ratio: Any = 0.5,
    family: str = "gaussian",
    weights: Any = None,
    penalty_factor: Any = None,
    keep: Any = None,
    cluster: Any = None,
    standardize: bool = True,
    intercept: bool = True,
    adaptive: bool = False,
    data: Any = None,
    missing: str = "error",
    seed: int = 0,
    threads: int | None = None,
) -> PenalizedFit:
    """Fit an elastic net to `(X, y)` or `(formula, data)`. `lasso_path` gives the objective.

    penalty: a number; "cv", "cv1se" or "loo"; "aic", "aicc", "bic", "ebic", "cp" or "adjr2";
        "plugin"; or a `CV`, `Plugin` or `Budget`.
    l1_ratio: the lasso's share of the penalty, or several shares to choose among.
    family: "gaussian", or "binomial" for a logit.
    weights: one for each row, or a column's name. A zero removes the row.
    penalty_factor: one for each column, or a mapping from names. They are used as given.
    keep: the names or positions of columns to leave unpenalised.
    cluster: labels or a column's name. Folds keep clusters whole, and loadings allow for them.
    standardize: penalise coefficients in standard deviations. They return in the data's units.
    adaptive: divide each penalty by the size of a first estimate.
    missing: with a formula, "drop" or "indicator" for candidates with missing values.
    seed: of the folds, and of a simulated plug-in level.
    threads: how many to use. The default is every core. Results do not depend on it.
    """
    options, rule = Options.among(locals()), as_rule(penalty)
    ratios = [number("l1_ratio", ratio, 0, 1) for ratio in as_list(l1_ratio) or [l1_ratio]]
    sample, task = load(X, y, options, ratios[0], rule.labels if isinstance(rule, CV) else None)
    with sample.explained():
        choice = choose_mix(task, rule, ratios, adaptive=flag("adaptive", adaptive))
    fits, m, layout = choice.fits, choice.position, Layout.of(sample)
    method = method_name(choice.l1_ratio, task.objective.logit)
    method = f"Adaptive {method.lower()}" if adaptive else method
    fit = linear_fit(method, layout, task, *fits.nonzero(m), float(fits.intercept[m]))
    notes = [*sample.notes, *choice.notes, *fit_notes(task, fits, choice.l1_ratio)]
    path = Path.of(method, layout, task, fits, notes)
    return PenalizedFit(
        method=method,
        layout=layout,
        support=fit.support,
        values=fit.values,
        intercept=fit.intercept,
        effects=fit.effects,
        notes=notes,
        lambda_=float(fits.lambdas[m]),
        l1_ratio=choice.l1_ratio,
        kkt=float(fits.kkt[m]),
        explained=float(path.explained[m]),
        rule=choice.rule,
        path=path,
        cv=choice.curve if isinstance(choice.curve, CVCurve) else None,
        criterion=choice.curve if isinstance(choice.curve, CriterionCurve) else None,
        _post=deferred_refit(layout, task, choice),
    )


@public
def lasso(
    X: Any,
    y: Any = None,
    penalty: Rule = "cv",
    *,
    family: str = "gaussian",
    weights: Any = None,
    penalty_factor: Any = None,
    keep: Any = None,
    cluster: Any = None,
    standardize: bool = True,
    intercept: bool = True,
    adaptive: bool = False,
    data: Any = None,
    missing: str = "error",
    seed: int = 0,
    threads: int | None = None,
) -> PenalizedFit:
    """Fit a lasso to `(X, y)` or `(formula, data)`. `elastic_net` explains the options."""
    return elastic_net(**locals(), l1_ratio=1.0)


@public
def ridge(
    X: Any,
    y: Any = None,
    penalty: Rule = "cv",
    *,
    family: str = "gaussian",
    weights: Any = None,
    penalty_factor: Any = None,
    keep: Any = None,
    cluster: Any = None,
    standardize: bool = True,
    intercept: bool = True,
    data: Any = None,
    missing: str = "error",
    seed: int = 0,
    threads: int | None = None,
) -> PenalizedFit:
    """Fit a ridge to `(X, y)` or `(formula, data)`. `elastic_net` explains the options."""
    return elastic_net(**locals(), l1_ratio=0.0)
