"""Every public estimator behind one signature, so that a property is stated once for all."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pytest
from scipy import special

import sparsemetrics as spm
from sparsemetrics import sklearn as adapters


@dataclass(frozen=True)
class Data:
    X: Any
    y: Any
    d: Any
    Z: Any

    def rows(self, index):
        return Data(self.X[index], self.y[index], self.d[index], self.Z[index])

    def with_column(self, role, j, values):
        part = np.array(getattr(self, role), dtype=float)
        part.reshape(len(part), -1)[:, j] = values
        return replace(self, **{role: part})

    def column(self, role, j=0):
        part = getattr(self, role)
        return part.reshape(len(part), -1)[:, j]


@dataclass(frozen=True)
class Entry:
    #: "selector", "adapter", "moments", "ols", "iv" or "table".
    kind: str
    function: Any
    options: dict = field(default_factory=dict)
    #: What the tests may assume, or must allow for:
    #: draws: rows are assigned at random. smooth: a ridge term shares duplicates. all: no column
    #: is left out. clusters: it takes cluster=. narrow: it needs more rows than columns.
    traits: str = ""
    formula: str = "y ~ ."

    def has(self, trait):
        return trait in self.traits.split()

    @property
    def logit(self):
        return self.options.get("family") == "binomial" or self.function is adapters.LogisticLasso

    @property
    def roles(self):
        return {"ols": "Xyd", "iv": "XydZ", "table": "XydZ"}.get(self.kind, "Xy")

    @property
    def takes_arrays(self):
        return self.kind not in ("moments", "table") and self.function is not None

    def data(self, seed=0, n=200, p=10):
        """`y = 2 x0 - 1.5 x1 + x2 + e`, plus for effects a `d` that x0 confounds and z0 moves."""
        rng = np.random.default_rng(seed)
        X, Z = rng.normal(size=(n, p)) + 0.5 * rng.normal(size=(n, 1)), rng.normal(size=(n, 4))
        v, e = rng.normal(size=(2, n))
        d, index = 1.5 * Z[:, 0] + Z[:, 1] + X[:, 0] + v, X[:, :3] @ [2, -1.5, 1][:p]
        if self.logit:
            return Data(X, 1.0 * (rng.random(n) < special.expit(1.5 * index)), d, Z)
        return Data(X, index + e + (d + 0.5 * v if "d" in self.roles else 0), d, Z)

    def frame(self, data, names=None):
        names = names or [f"x{j}" for j in range(data.X.shape[1])]
        columns = dict(zip(names, data.X.T, strict=True)) | {"y": data.y}
        columns |= {"d": data.d} if "d" in self.roles else {}
        columns |= {f"z{j}": z for j, z in enumerate(data.Z.T)} if "Z" in self.roles else {}
        return pd.DataFrame(columns)

    def __call__(self, data, **more):
        """On arrays where it takes them."""
        if not self.takes_arrays:
            return self.on_frame(self.frame(data), **more)
        options = self.options | more
        if self.kind == "adapter":
            rows = {"sample_weight": options.pop("weights", None)}
            rows["groups"] = options.pop("cluster", None)
            return self.function(**options).fit(data.X, data.y, **rows).result_
        given = {role: getattr(data, role) for role in self.roles[2:]}
        return self.function(data.X, data.y, **given, **options)

    def on_frame(self, frame, **more):
        """By formula where it takes one."""
        options = self.options | more
        if self.kind == "adapter":
            import narwhals

            table = narwhals.from_native(frame)
            X, y = table.drop("y").to_native(), table["y"].to_native()
            return self(Data(X, y, None, None), **more)
        if self.kind == "moments":
            if (weights := options.pop("weights", None)) is not None:
                frame = frame.assign(w=weights)
            reading = {"weights": None if weights is None else "w"}
            reading["threads"] = options.get("threads")
            return self.function(spm.Moments.from_frames(frame, "y", 7, **reading), **options)
        options.pop("select", None)
        function = {"ols": spm.ols, "iv": spm.iv}.get(self.kind, self.function)
        if self.kind in ("ols", "iv"):
            options["targets"] = "d"
        return function(self.formula, frame, **options)


def selector(function, traits="", **options):
    return Entry("selector", function, options, f"clusters {traits}")


def adapter(name, traits="", **options):
    return Entry("adapter", getattr(adapters, name), options, traits)


def controls(traits="", **options):
    return Entry("ols", spm.double_selection, options, f"clusters {traits}", "y ~ d + lasso(.)")


def instruments(select, traits="", **options):
    x = "lasso(.)" if select in ("controls", "both") else "."
    z = "lasso({})" if select in ("instruments", "both") else "{}"
    traits = f"clusters {traits} {'all narrow' if x == '.' else ''}"
    formula = f"y ~ {x} | d ~ {z.format('z0 + z1 + z2 + z3')}"
    return Entry("iv", spm.lasso_iv, options | {"select": select}, traits, formula)


LOGIT = {"family": "binomial"}
PATH = {"n_lambdas": 12, "lambda_min_ratio": 0.05}
ENTRIES = {
    "path": Entry("selector", spm.lasso_path, PATH),
    "logit path": Entry("selector", spm.lasso_path, PATH | LOGIT),
    "net path": Entry("selector", spm.lasso_path, PATH | {"l1_ratio": 0.5}, "smooth"),
    "lasso cv": selector(spm.lasso, "draws"),
    "lasso loo": selector(spm.lasso, penalty=spm.CV("loo", "1se")),
    "lasso post cv": selector(spm.lasso, "draws", penalty=spm.CV(4, "1se", post=True)),
    "lasso bic": selector(spm.lasso, penalty="bic"),
    "lasso plugin": selector(spm.lasso, penalty="plugin"),
    "lasso kept": selector(spm.lasso, penalty="plugin", keep="x5"),
    "lasso sqrt": selector(spm.lasso, penalty=spm.Plugin(sqrt=True)),
    "lasso simulated": selector(spm.lasso, "draws", penalty=spm.Plugin(x_dependent=True)),
    "adaptive": selector(spm.lasso, penalty="ebic", adaptive=True),
    "net cv": selector(spm.elastic_net, "draws smooth", penalty="cv1se"),
    "net aicc": selector(spm.elastic_net, "smooth", penalty="aicc"),
    "ridge cv": selector(spm.ridge, "draws smooth all"),
    "ridge loo": selector(spm.ridge, "smooth all", penalty="loo"),
    "logit cv": selector(spm.lasso, "draws", penalty=spm.CV(4, "1se"), **LOGIT),
    "logit bic": selector(spm.lasso, penalty="ebic", **LOGIT),
    "logit plugin": selector(spm.lasso, penalty="plugin", **LOGIT),
    "logit ridge": selector(spm.ridge, "draws smooth all", penalty=spm.CV(3), **LOGIT),
    "subset": selector(spm.best_subset, "narrow"),
    "subset winner": selector(spm.best_subset, max_size=4, criterion="ebic", all_sizes=False),
    "subset cv": selector(spm.best_subset, "draws narrow", criterion=spm.CV(4, "1se")),
    "forward": selector(spm.stepwise),
    "backward": selector(spm.stepwise, "narrow", direction="backward"),
    "stability": selector(spm.stability_selection, "draws", q=4, n_subsamples=20),
    "logit stability": selector(spm.stability_selection, "draws", q=4, n_subsamples=10, **LOGIT),
    "compare": selector(spm.compare, "draws", methods=["stepwise", "plugin"], folds=3, n=500),
    "plan": selector(
        partial(spm.plan_trial, budget=1e4, unit_cost=10, costs=0.2),
        "draws narrow",
        folds=3,
        resamples=2,
    ),
    "moments cv": Entry("moments", spm.lasso, {}, "draws"),
    "moments subset": Entry("moments", spm.best_subset, {}, "narrow"),
    "Lasso": adapter("Lasso", "draws clusters"),
    "Ridge": adapter("Ridge", "smooth all", penalty="loo"),
    "ElasticNet": adapter("ElasticNet", "smooth", penalty="bic"),
    "LogisticLasso": adapter("LogisticLasso", "clusters", penalty="plugin"),
    "BestSubset": adapter("BestSubset", "narrow"),
    "StabilitySelection": adapter("StabilitySelection", "clusters", q=4, n_subsamples=20),
    "ols": Entry("ols", None, {}, "clusters all narrow", "y ~ d + ."),
    "double": controls(),
    "double bic": controls(penalty="bic"),
    "partial": controls(selection="partial"),
    "lasso residuals": controls(selection="partial", post=False),
    "crossfit": controls("draws", selection="crossfit", repeats=2),
    **{f"select {among}": instruments(among) for among in ("instruments", "controls", "both")},
    "three lassos": instruments("both", selection="partial"),
    **{m: instruments("none", method=m) for m in ("2sls", "liml", "fuller", "gmm", "ujive")},
    "compare_iv": replace(instruments("both"), kind="table", function=spm.compare_iv),
}


def every_entry(test=lambda entry: True):
    """Runs a test on each entry point that its input can reach."""
    reached = {name: entry for name, entry in ENTRIES.items() if test(entry)}
    return pytest.mark.parametrize("estimator", reached.values(), ids=reached)


def findings(result, data=None):
    """By name, figures that have no units. A column that is left out has zero or no entry.

    `data` give coefficients their scale, and are not needed to compare fits in the same units.
    """
    if isinstance(result, (spm.LinearFit, spm.Path)):
        names = result.names if isinstance(result, spm.Path) else result.coef.index
        coef = np.atleast_2d(result.coef).mean(axis=0)
        if data is not None:
            coef = coef * data.X.std(axis=0) / data.y.std()
        return pd.Series(coef, names)
    if isinstance(result, spm.StabilityFit):
        return result.probability
    if isinstance(result, spm.Comparison):
        return pd.concat([result.inclusion().mean(), result.scores().r2_out])
    if isinstance(result, spm.TrialPlan):
        return pd.Series(dict.fromkeys(result.covariates, 1.0) | {"mde": result.mde})
    if isinstance(result, pd.DataFrame):
        return (result.estimate / result.se).set_axis(result.instruments + result.method)
    used = [*result.selected_controls, *result.selected_instruments, *result.control_coef.index]
    figures = dict.fromkeys(used, 1.0) | {"t": result.tstat["d"]}
    if isinstance(result, spm.IVEffect):
        figures |= {"F": np.log(result.first_stage.f.iloc[0])}
        figures |= {"weak": result.weak_iv_pvalue(0.9 * result.coef["d"])}
        figures |= {"J": result.hansen_j[0]} if result.hansen_j else {}
    return pd.Series(figures)


def selected(result):
    return [name for name, value in findings(result).items() if value and name[0] == "x"]


def assert_alike(found, expected, tolerance=1e-6):
    """The same columns are used, and the figures agree."""
    found, expected = (figures[figures != 0].sort_index() for figures in (found, expected))
    assert found.index.tolist() == expected.index.tolist()
    assert len(expected)
    np.testing.assert_allclose(found, expected, tolerance, tolerance, equal_nan=False)
