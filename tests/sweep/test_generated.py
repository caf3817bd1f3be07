"""Generated calls end in a result or in one of our own errors."""

import traceback
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import sparsemetrics as spm
from support.entries import ENTRIES, Data, every_entry
from support.selection import survey

pytestmark = pytest.mark.filterwarnings("ignore::sparsemetrics.SparsemetricsWarning")

ROUNDS = 30
RULES = [0, 1e-6, 0.1, 1e9, "cv", "loo", "aic", "aicc", "ebic", "cp", "adjr2", "plugin"]
RULES += [spm.CV(2), spm.CV(3, post=True), spm.CV(2, score="auc"), spm.Budget(0.5), spm.Budget(1e4)]
RULES += [spm.Plugin(sqrt=True), spm.Plugin(x_dependent=True, draws=100, residuals="lasso")]
ATOMS = [*"ab.01", "age", "flag", "sex", "region", "gappy", "same", "when", "void", "`odd name`"]
ATOMS += [
    "C(age)",
    "C(same, Sum)",
    "C(gappy)",
    "log(age)",
    "poly(a, 2)",
    "I(a > 0)",
    "center(gappy)",
]
ATOMS += ["C(region, Sum)", "log(sex)", "I(1)", "lists", "mixed", "C(gappy, levels=[1])", "I(when)"]
JUNK = [*"~|^()[]`'+-:*/.,2 ", "lasso(", "**", "%in%", "{", "}", "y", "C()", "\n"]


def pick(rng, options):
    return options[rng.integers(len(options))]


def succeeds(call, *arguments, **options):
    """Whether the call gave a result. An error must be raised by us."""
    try:
        call(*arguments, **options)
    except (ValueError, TypeError) as error:
        origin = traceback.extract_tb(error.__traceback__)[-1]
        ours = Path(spm.__file__).parent in Path(origin.filename).parents
        if not (ours and origin.line.startswith("raise")):
            raise
        return False
    return True


def fit_exactly(X, y, new, **options):
    fit = spm.elastic_net(X, y, **options)
    assert np.isfinite(fit.coef).all()
    # No solver gets below the rounding error of the outcome, which a tiny penalty may be.
    floor = 1e-12 * (1 if isinstance(X, str) else np.abs(y).max())
    noiseless = "plug-in" in fit.rule and fit.explained > 1 - 1e-12
    assert fit.kkt <= 1e-7 or fit.kkt * fit.lambda_ <= floor or noiseless
    assert fit.summary()
    assert np.isfinite(fit.predict(new)).all()
    assert np.isfinite(fit.post.coef).all()


attempt = partial(succeeds, fit_exactly)


def show(call, *arguments, **options):
    result = call(*arguments, **options)
    assert repr(result)
    if not isinstance(result, pd.DataFrame):
        assert result.summary()
        assert len(result.tidy().columns)


def expression(rng, depth=2):
    if depth == 0 or rng.random() < 0.3:
        return pick(rng, ATOMS if rng.random() < 0.5 else ATOMS[:9])
    left, right = expression(rng, depth - 1), expression(rng, depth - 1)
    return pick(rng, ["{} + {}", "{} + {}", "({}):({})", "({})*{}", "{} - {}"]).format(left, right)


@pytest.mark.parametrize("seed", range(6))
def test_formulas(seed):
    rng, data = np.random.default_rng(seed), survey(seed, 40)
    data = data.assign(gappy=data.age.mask(data.a > 1) % 3, same="k", **{"odd name": data.b**2})
    odd = {"when": pd.Timestamp("2020-01-01"), "void": np.nan}
    frames = [data, pl.from_pandas(data), pl.from_pandas(data.assign(**odd, lists=[[1]] * 40))]
    frames += [data.assign(**odd, lists=[[1]] * 40, mixed=[1, "a", None, (2,)] * 10)]
    results = 0
    for _ in range(100):
        formula = f"{pick(rng, ['y'] * 8 + ATOMS[:9])} ~ {expression(rng)}"
        formula += pick(rng, ["", "", f" + lasso({expression(rng)})"])
        formula += pick(rng, ["", "", " | region^sex", f" | {pick(rng, ATOMS)}"])
        if rng.random() < 0.25:
            cut = rng.integers(len(formula))
            formula = formula[:cut] + pick(rng, JUNK) + formula[cut + rng.integers(2) :]
        options = {"missing": pick(rng, ["error", "drop", "indicator"]), "l1_ratio": 1}
        for name in ("weights", "cluster"):
            options[name] = pick(rng, [None] * 40 + ATOMS[5:13] + [2.0, [], "lists"])
        table = pick(rng, frames)
        new = table[: pick(rng, [0, 1, 40, 40])]
        results += attempt(formula, table, new, penalty=pick(rng, [0.1, "plugin", "cv"]), **options)
    assert results >= 10


@every_entry(lambda entry: entry.kind not in ("adapter", "moments") and "keep" not in entry.options)
def test_formulas_at_every_entry_point(estimator):
    rng, data = np.random.default_rng(0), survey(1, 60)
    data = data.assign(gappy=data.age.mask(data.a > 1) % 3, same="k", **{"odd name": data.b**2})
    data = data.assign(
        d=data.a + data.b + rng.normal(size=60), y=data.y > 2 if estimator.logit else data.y
    )
    results = 0
    for _ in range(ROUNDS):
        terms = expression(rng) + pick(rng, ["", f" + lasso({expression(rng, 1)})"])
        formula = f"y ~ {'d + ' * (estimator.kind == 'ols')}{terms}" + pick(
            rng, ["", "", " | region", " | sex + age"]
        )
        if "Z" in estimator.roles:
            formula += " | d ~ " + pick(rng, ["b + {}", "lasso(a + b + {})"]).format(
                expression(rng, 1)
            )
        options = {"missing": pick(rng, ["drop", "indicator"])}
        options |= {"cluster": pick(rng, [None, None, "age"])} if estimator.has("clusters") else {}
        results += succeeds(show, replace(estimator, formula=formula).on_frame, data, **options)
    assert results


def column(rng, n):
    normal = rng.normal(size=n)
    kinds = [normal, normal, normal > 0, normal > 1.5, np.zeros(n), np.ones(n), np.arange(n)]
    return pick(rng, kinds) * pick(rng, [1.0, 1.0, 1.0, 1e-9, 1e9])


@pytest.mark.parametrize("seed", range(12))
def test_arrays(seed):
    rng, results = np.random.default_rng(seed), 0
    for _ in range(100):
        n, p = pick(rng, [2, 3, 5, 12, 30]), pick(rng, [1, 2, 5, 40])
        X, logit = np.column_stack([column(rng, n) for _ in range(p)]), rng.random() < 0.3
        y = (
            rng.random(n) < 0.4
            if logit
            else pick(rng, [column(rng, n), X[:, 0], rng.normal(size=n)])
        )
        options = {
            "penalty": pick(rng, RULES),
            "family": "binomial" if logit else "gaussian",
            "l1_ratio": pick(rng, [1, 1, 1, 0.5, 0]),
            "weights": pick(rng, [None, None, rng.integers(0, 3, n), rng.exponential(size=n)]),
            "cluster": pick(rng, [None, None, None, rng.integers(0, 4, n)]),
            "penalty_factor": pick(rng, [None, None, rng.choice([0, 1, 2, np.inf], p)]),
            "intercept": rng.random() < 0.85,
            "adaptive": rng.random() < 0.15,
        }
        results += attempt(pick(rng, [np.asarray, sparse.csr_array])(X), y, X, **options)
    assert results >= 10


@every_entry(lambda entry: "keep" not in entry.options)
def test_arrays_at_every_entry_point(estimator):
    throw_arrays(estimator, 0, ROUNDS)


def test_arrays_on_which_the_square_root_lasso_is_slow_to_settle():
    throw_arrays(ENTRIES["lasso sqrt"], 3, 100)


def throw_arrays(estimator, seed, rounds):
    rng, results = np.random.default_rng(seed), 0
    for _ in range(rounds):
        n, p = pick(rng, [3, 5, 12, 30, 30, 60]), pick(rng, [2, 5, 5, 14])
        X, Z = (np.column_stack([column(rng, n) for _ in range(width)]) for width in (p, 4))
        y, d = (
            pick(rng, [column(rng, n), X[:, 0], Z[:, 0] + rng.normal(size=n), rng.normal(size=n)])
            for _ in "yd"
        )
        y = rng.random(n) < 0.4 if estimator.logit else y
        X = pick(rng, [X, X.astype("f4"), sparse.csr_array(X)]) if estimator.takes_arrays else X
        options = {
            "weights": pick(rng, [None, None, rng.integers(0, 3, n), rng.exponential(size=n)])
        }
        if estimator.has("clusters"):
            options["cluster"] = pick(rng, [None, None, rng.integers(0, 6, n)])
        results += succeeds(show, estimator, Data(X, y, d, Z), **options)
    assert results
