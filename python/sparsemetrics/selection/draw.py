"""What the plots of selections show. `report` does the drawing."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..data.block import Floats, Indices, as_list
from ..data.checks import choice, flag, suggestion
from ..report import curves, points
from ..report.summary import leading, limit, shorten, titled
from .criteria import LABELS

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .linear import Layout, LinearFit
    from .path import Path
    from .penalized import PenalizedFit
    from .stability.result import StabilityFit
    from .subsets.result import SubsetFit

#: How many lines are named, and how many rows are drawn, unless `top` says otherwise.
_LINES, _ROWS = 7, 25
#: The criteria that share the scale of the log likelihood, and so can share an axis.
_ALIKE = ("aic", "aicc", "bic", "ebic")
_SCORES = LABELS | {"r2": "R-squared", "rss": "residual sum of squares", "cv": "held-out error"}
_HELD_OUT = {"mse": "mean squared error", "deviance": "deviance", "auc": "AUC"}


def _title(method: str, layout: Layout) -> str:
    return f"{method} of {shorten(layout.outcome, 32)}"


def _kind(kind: str | None, kinds: Mapping[str, str | None]) -> str:
    """`kinds` gives what each needs, if this result lacks it. The first at hand is the default."""
    if kind is None:
        return next(name for name, lack in kinds.items() if lack is None)
    kind = choice("kind", kind, kinds)
    if kinds[kind] is not None:
        raise ValueError(f'kind="{kind}" needs {kinds[kind]}.')
    return kind


def _refuse(kind: str, instead: str, **options: object) -> None:
    """An option that a kind of plot would ignore is an error."""
    for name, value in options.items():
        if value is not None:
            raise ValueError(f'{name} does not apply to kind="{kind}". Use it with {instead}.')


def _named(layout: Layout, support: Indices, ranked: Indices, terms: Any) -> Indices:
    """The places in `support` of the user's `terms`, or else `ranked`."""
    if terms is None:
        return ranked
    places = {layout.names[j]: k for k, j in enumerate(support.tolist())}
    for term in as_list(terms):
        if term not in places and term not in layout.names:
            hint = suggestion(term, layout.names)
            raise ValueError(f"terms names {term!r}, which is not a column of the fit.{hint}")
    return np.array([places[t] for t in dict.fromkeys(as_list(terms)) if t in places], dtype=int)


def _names(layout: Layout, positions: Indices) -> list[str]:
    return [layout.names[j] for j in positions.tolist()]


def coefficients(
    fit: LinearFit, ax: Axes | None, top: int | None, terms: Any, sd: Floats | None = None
) -> Axes:
    values = fit.values if sd is None else fit.values * sd
    ranked = np.argsort(-np.abs(values), kind="stable")[: limit(top, _ROWS)]
    shown = _named(fit.layout, fit.support, ranked, terms)
    title = titled(_title(fit.method, fit.layout), len(shown), len(values), "coefficients")
    label = "coefficient" if sd is None else "coefficient per standard deviation"
    return points.bars(ax, title, label, _names(fit.layout, fit.support[shown]), values[shown])


def path(
    fits: Path,
    ax: Axes | None,
    top: int | None,
    terms: Any,
    standardize: bool,
    chosen: float | None = None,
) -> Axes:
    """The leading columns are the largest at the chosen penalty, and then over the whole path."""
    scaled = fits.values * fits.sd
    keys = [-np.abs(scaled).sum(axis=0)]
    if chosen is not None:
        keys.append(-np.abs(scaled[np.abs(fits.lambdas - chosen).argmin()]))
    shown = _named(fits.layout, fits.support, np.lexsort(keys)[: limit(top, _LINES)], terms)
    standardize = flag("standardize", standardize)
    lines = curves.Lines(
        fits.lambdas,
        scaled if standardize else fits.values,
        shown,
        _names(fits.layout, fits.support[shown]),
    )
    label = "coefficient per standard deviation" if standardize else "coefficient"
    return curves.paths(ax, _title(f"{fits.method} path", fits.layout), label, lines, chosen=chosen)


def penalized(
    fit: PenalizedFit,
    kind: str | None,
    ax: Axes | None,
    top: int | None,
    terms: Any,
    standardize: bool,
) -> Axes:
    one = len(fit.path.lambdas) == 1
    kinds = {
        "cv": None if fit.cv else 'a cross-validated fit, as with penalty="cv"',
        "criterion": None if fit.criterion else 'a fit chosen by one, as with penalty="bic"',
        "path": "several penalties, and this fit has one. Use lasso_path()" if one else None,
        "coef": None,
    }
    kind, title = _kind(kind, kinds), _title(fit.method, fit.layout)
    if kind == "path":
        return path(fit.path, ax, top, terms, standardize, fit.lambda_)
    if kind == "coef":
        sd = fit._sd if flag("standardize", standardize) else None
        return coefficients(fit, ax, top, terms, sd)
    _refuse(kind, 'kind="path" or "coef"', top=top, terms=terms)

    def mark(name: str, at: float) -> dict[str, float]:
        size = fit.path.df[np.abs(fit.path.lambdas - at).argmin()]
        return {f"{name}: {at:.3g}" + (f", {size:,} selected" if fit.l1_ratio else ""): at}

    if (cv := fit.cv) is not None:
        marks = mark("maximum" if cv.score == "auc" else "minimum", cv.lambda_min)
        marks |= mark("one standard error", cv.lambda_1se)
        if cv.lambda_plugin > 0:
            marks[f"plug-in: {cv.lambda_plugin:.3g}"] = cv.lambda_plugin
        label = f"held-out {_HELD_OUT[cv.score]}"
        return curves.tuning(ax, title, label, cv.lambdas, cv.mean, cv.se, marks)
    curve = fit.criterion
    assert curve is not None
    marks = mark("chosen", fit.lambda_)
    return curves.tuning(ax, title, LABELS[curve.name], curve.lambdas, curve.values, None, marks)


def subsets(
    fit: SubsetFit, kind: str | None, ax: Axes | None, top: int | None, terms: Any, criteria: Any
) -> Axes:
    lack = "several sizes, as with all_sizes=True" if len(fit.rankings) == 1 else None
    kind = _kind(kind, {"criteria": lack, "inclusion": lack, "coef": None})
    title, sizes = _title(fit.method, fit.layout), np.array(list(fit.rankings))
    if kind != "criteria":
        _refuse(kind, 'kind="criteria"', criteria=criteria)
    if kind == "coef":
        return coefficients(fit, ax, top, terms)
    _refuse(kind, 'kind="coef"', terms=terms)
    if kind == "criteria":
        _refuse(kind, 'kind="inclusion" or "coef"', top=top)
        return curves.criteria(ax, title, sizes, _criteria(fit, criteria), fit.size)
    inclusion = fit.inclusion()
    included = inclusion.to_numpy(bool).reshape(inclusion.shape).T
    order = np.lexsort([-included.sum(axis=1), included.argmax(axis=1)])
    # The chosen model's variables are the last to be left out.
    importance = included[order, sizes.tolist().index(fit.size)].astype(float)
    shown = order[leading(importance, limit(top, 40))]
    names = [str(inclusion.columns[j]) for j in shown.tolist()]
    title = titled(title, len(shown), len(order), "variables")
    return points.grid(ax, title, names, sizes.tolist(), included[shown], fit.size)


def _criteria(fit: SubsetFit, wanted: Any) -> list[curves.Criterion]:
    scores = fit.scores()
    names: Sequence[str]
    if wanted is not None:
        known = [name for name in _SCORES if name in scores]
        names = list(dict.fromkeys(choice("criteria", name, known) for name in as_list(wanted)))
    elif fit.criterion in _ALIKE:
        extended = not np.allclose(scores["ebic"], scores["bic"])
        names = list(dict.fromkeys([fit.criterion, "aic", "bic", *["ebic"] * extended]))
    else:
        names = [fit.criterion]
    if not (len(names) == 1 or (names and {*names} <= {*_ALIKE}) or {*names} == {"r2", "adjr2"}):
        raise ValueError(
            'criteria must share a scale. Give one, several of "aic", "aicc", "bic" and "ebic", '
            'or "r2" and "adjr2".'
        )
    return [
        curves.Criterion(
            _SCORES[name],
            scores[name].to_numpy(),
            scores["cv_se"].to_numpy() if name == "cv" else None,
            name.endswith("r2"),
        )
        for name in names
    ]


def stability(
    fit: StabilityFit, kind: str | None, ax: Axes | None, top: int | None, terms: Any
) -> Axes:
    kind = _kind(kind, {"path": None, "probability": None})
    title, best = _title("Stability selection", fit.layout), fit.frequencies.max(axis=0, initial=0)
    stable = np.isin(fit.support, fit._stable)
    most = limit(top, min(max(int(stable.sum()), _LINES), 2 * _LINES) if kind == "path" else _ROWS)
    shown = _named(fit.layout, fit.support, np.argsort(-best, kind="stable")[:most], terms)
    names, label = _names(fit.layout, fit.support[shown]), "selection frequency"
    if kind == "probability":
        title = titled(title, len(shown), len(fit.layout.names), "columns")
        return points.bars(ax, title, label, names, best[shown], stable[shown], fit.threshold)
    lines = curves.Lines(fit.lambdas, fit.frequencies, shown, names)
    return curves.paths(ax, title, label, lines, threshold=fit.threshold)
