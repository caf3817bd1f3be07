"""The table of a simulation, and how well each estimator did in it.

The Monte Carlo errors are those of a mean over replications, and for a root, the delta method's.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..data.checks import count, public
from ..report.summary import Summary, Table, figure, summarize
from ..result import Result
from .study import OF_FIT

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_OF_TERMS = {"bias": "bias", "rmse": "RMSE", "coverage": "coverage"}
_OF_FITS = {
    "prediction_error": "prediction error",
    "n_selected": "selected",
    "true_selected": "true selections",
    "false_selected": "false selections",
}


class Simulation(Result, pd.DataFrame):
    """A data frame with one row for each replication, estimator and term.

    What pandas derives from it is a plain frame, and `Simulation(frame)` makes that one again.
    """

    def tidy(self) -> pd.DataFrame:
        """A plain copy."""
        return pd.DataFrame(self, copy=True)

    def performance(self) -> pd.DataFrame:
        """By estimator and term, each measure, and as `..._mcse` its Monte Carlo standard error.

        reps, failed: how many replications the estimator had, and how many ended in an error.
        estimates: how many gave the term a finite estimate. Its measures are over those.
        rejection: how often the interval excludes zero.
        """
        fits = self._fits()
        by_fit = fits.groupby("estimator", sort=False)
        of_fits = pd.DataFrame({"reps": by_fit.size(), "failed": by_fit["error"].count()})
        of_fits = of_fits.join(_means(by_fit[list(OF_FIT)]))
        rows = self[self["term"].notna()]
        estimate = rows["estimate"].where(np.isfinite(rows["estimate"]))
        truth, lower, upper = rows["truth"], rows["lower"], rows["upper"]
        bounded = lower.notna() & upper.notna()
        measures = {
            "mean": estimate,
            "bias": estimate - truth,
            "rmse": (estimate - truth) ** 2,
            "coverage": (1.0 * truth.between(lower, upper)).where(bounded & truth.notna()),
            "length": upper - lower,
            "rejection": (1.0 * ((lower > 0) | (upper < 0))).where(bounded),
            "selected": rows["selected"],
        }
        keys = [rows["estimator"], rows["term"]]
        of_terms = _means(pd.DataFrame(measures).groupby(keys, sort=False))
        of_terms["rmse"] **= 0.5
        of_terms["rmse_mcse"] /= 2 * of_terms["rmse"].where(of_terms["rmse"] != 0, 1.0)
        of_terms.insert(0, "estimates", estimate.groupby(keys, sort=False).count())
        of_terms.insert(1, "truth", truth.groupby(keys, sort=False).mean())
        of_terms.insert(4, "sd", estimate.groupby(keys, sort=False).std())
        # The outer side is the estimators, so that one that always failed keeps a row.
        joined = of_fits.reset_index().merge(of_terms.reset_index(), "left", "estimator")
        joined["estimates"] = joined["estimates"].fillna(0).astype(np.int64)
        order = [*of_fits.columns[:2], *of_terms.columns, *of_fits.columns[2:]]
        return joined.set_index(["estimator", "term"])[order]

    def failures(self) -> list[str]:
        """A sentence for each estimator that ever failed."""
        return self._counted("error", "failed")

    @property
    def notes(self) -> list[str]:  # type: ignore[override]
        rows = self[self["term"].notna() & self["selected"].isna()]
        gaps = rows[~np.isfinite(rows["estimate"])].groupby("estimator", sort=False)["replication"]
        missing = [
            f"{name!r} lacks an estimate in {count(size, 'replication')}, which its bias, RMSE and "
            "coverage leave out."
            for name, size in gaps.nunique().items()
        ]
        return [*self.failures(), *missing, *self._counted("warning", "warned")]

    def _fits(self) -> pd.DataFrame:
        return self.drop_duplicates(["replication", "estimator"])

    def _counted(self, column: str, verb: str) -> list[str]:
        if self[column].isna().all():
            return []
        return [
            f"{name!r} {verb} in {len(marked):,} of {count(len(fits), 'replication')}, first in "
            f"number {marked['replication'].iloc[0]}: {marked[column].iloc[0]}"
            for name, fits in self._fits().groupby("estimator", sort=False)
            if len(marked := fits[fits[column].notna()])
        ]

    def summary(self) -> Summary:
        found = self.performance().reset_index()
        # One screen cannot hold every term, so those whose truth is not zero come first.
        terms = found[found["estimates"] > 0].sort_values(
            "truth", key=lambda truth: truth.fillna(0) == 0, kind="stable"
        )
        fits = found.drop_duplicates("estimator")
        parts: list[str | Table] = []
        if len(terms):
            parts.append(_table(terms, ["estimator", "term", "truth", "mean", "sd"], _OF_TERMS))
        if fits[list(_OF_FITS)].notna().to_numpy().any():
            parts.append(_table(fits, ["estimator"], _OF_FITS))
        parts.append("Monte Carlo standard errors are in parentheses." if parts else "")
        title = f"Simulation: {count(self['replication'].nunique(), 'replication')}"
        return summarize(title, parts, self.notes)

    @public
    def plot(  # type: ignore[override]
        self, kind: str | None = None, *, ax: Axes | None = None, terms: Any = None
    ) -> Axes:
        """Draw each estimator's sampling distribution. `tidy().plot` has pandas' own plots.

        kind: "estimate" or "t" of a term, or of whole fits, "prediction_error", "n_selected",
            "true_selected" or "false_selected".
        terms: which term. The default is the first whose truth is not zero.
        """
        from .draw import distributions

        return distributions(self, kind, ax, terms)

    def _repr_html_(self) -> Any:
        return super(Result, self)._repr_html_()  # type: ignore[misc]


def _means(groups: Any) -> pd.DataFrame:
    means, errors = groups.mean(), groups.sem()
    pairs = ({name: means[name], f"{name}_mcse": errors[name]} for name in means)
    return pd.DataFrame({name: column for pair in pairs for name, column in pair.items()})


def _table(found: pd.DataFrame, plain: list[str], measures: dict[str, str]) -> Table:
    """Without the columns that are empty."""
    plain, shown = ([n for n in names if found[n].notna().any()] for names in (plain, measures))
    rows = [
        [*(row[n] for n in plain), *(_with_error(row[n], row[f"{n}_mcse"]) for n in shown)]
        for row in found.to_dict("records")
    ]
    return Table([*plain, *(measures[name] for name in shown)], rows, "performance()")


def _with_error(value: float, error: float) -> str:
    return figure(value) if math.isnan(error) else f"{figure(value)} ({error:.2g})"
