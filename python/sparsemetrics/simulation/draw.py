"""What the plots of a simulation show. `report` does the drawing."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ..data.block import Floats, as_list
from ..data.checks import choice, count, listing, suggestion
from ..report import studies
from ..report.summary import shorten

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_OF_FITS = {
    "prediction_error": "prediction error",
    "n_selected": "columns selected",
    "true_selected": "true selections",
    "false_selected": "false selections",
}


def distributions(table: pd.DataFrame, kind: str | None, ax: Axes | None, terms: Any) -> Axes:
    estimated = table[np.isfinite(table["estimate"])]
    if kind is None:
        measured = (name for name in _OF_FITS if table[name].notna().any())
        kind = "estimate" if len(estimated) else next(measured, "estimate")
    kind = choice("kind", kind, ("estimate", "t", *_OF_FITS))
    title = f"Simulation: {count(table['replication'].nunique(), 'replication')}"
    if kind in _OF_FITS:
        if terms is not None:
            raise ValueError(f'terms does not apply to kind="{kind}", which is of whole fits.')
        fits = table.drop_duplicates(["replication", "estimator"])
        return studies.distributions(ax, title, _OF_FITS[kind], _samples(fits, fits[kind], kind))

    term = _term(estimated, terms)
    rows, name = table[table["term"] == term], shorten(term, 32)
    error, truths = rows["estimate"] - rows["truth"], rows["truth"].dropna().unique()
    if kind == "t":
        samples = _samples(rows, error / rows["se"], "t, which takes a truth and a standard error")
        label = f"(estimate \N{MINUS SIGN} truth) / standard error, for {name}"
        return studies.distributions(ax, title, label, samples, normal=True)
    if len(truths) > 1:
        label = f"estimate of {name} \N{MINUS SIGN} truth"
        return studies.distributions(ax, title, label, _samples(rows, error, kind), 0.0)
    samples, truth = _samples(rows, rows["estimate"], kind), next(iter(truths), None)
    return studies.distributions(ax, title, f"estimate of {name}", samples, truth)


def _term(estimated: pd.DataFrame, terms: Any) -> str:
    """The default is the first whose truth is not zero, or else the first."""
    known: list[str] = estimated["term"].unique().tolist()
    if not known:
        raise ValueError("No estimator gave an estimate, so there is nothing to plot. See notes.")
    if terms is None:
        signals = estimated["term"][estimated["truth"].fillna(0) != 0]
        return str(next(iter(signals), next((t for t in known if t != "Intercept"), known[0])))
    names = as_list(terms)
    if len(names) != 1 or names[0] not in known:
        hint = suggestion(names[0], known) if len(names) == 1 else ""
        raise ValueError(f"terms must be one of {listing(map(repr, known))}, not {terms!r}.{hint}")
    return str(names[0])


def _samples(rows: pd.DataFrame, values: pd.Series[float], what: str) -> dict[str, Floats]:
    """The finite values of each estimator."""
    numbers, names = values.to_numpy(float), rows["estimator"].to_numpy()
    finite = np.isfinite(numbers)
    if not finite.any():
        raise ValueError(f"No estimator has a value of {what}. Choose another kind.")
    return {str(name): numbers[finite & (names == name)] for name in dict.fromkeys(names)}
