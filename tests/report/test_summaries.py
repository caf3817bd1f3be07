"""Summaries fit one screen, lead with the answer, and show names as text."""

import subprocess
import sys

import numpy as np
import pytest

import sparsemetrics as spm
from sparsemetrics.report.summary import Table, summarize
from support.report import LONG, NAME, Page, regression, trial

pytestmark = pytest.mark.filterwarnings("ignore::sparsemetrics.SparsemetricsWarning")


def test_every_summary_fits_one_screen():
    names = [NAME, *(f"{LONG}{j}" for j in range(1, 300))]
    X, _ = regression(n=400, p=300, names=names)
    rng = np.random.default_rng(1)
    y = (X.iloc[:, :40].sum(axis=1) + X[NAME] + rng.normal(size=400)).rename(LONG)
    some, Z = X.iloc[:, :60], X.iloc[:, 60:66]
    d = (Z.sum(axis=1) + some.iloc[:, :20].sum(axis=1)).rename(LONG + "d") + rng.normal(size=400)
    fit = spm.lasso(X, y)
    results = [
        *(fit, fit.path, fit.post, spm.ridge(X, y), spm.stepwise(X, y)),
        spm.stability_selection(X, y, q=60, threshold=0.6, n_subsamples=10),
        spm.double_selection(X.iloc[:, 30:], y, d=X.iloc[:, :30]),
        spm.double_selection(None, X.iloc[:, 1:40], d=X[NAME]),
        spm.lasso_iv(some, y, d=d, Z=Z, select="both"),
        spm.compare(some, y, ["ols", "cv", "cv1se", "plugin", "elastic_net", "stepwise"], folds=3),
        spm.plan_trial(some.iloc[:, :18], y, budget=1e5, unit_cost=50, costs=0.1, resamples=2),
        spm.simulate(
            lambda rng: rng, {NAME: lambda rng: dict(fit.coef)}, 3, truth=dict(fit.coef), n_jobs=1
        ),
    ]
    for result in results:
        lines = result.summary().splitlines()
        assert len(lines) <= 40, result.summary()
        assert max(map(len, lines)) <= 96, result.summary()
        page = Page(result.summary()._repr_html_())
        assert any(NAME in text for text in page.texts)
        assert "c" not in page.tags
        assert len(result.tidy())


def test_a_wide_fit_leads_with_the_columns_that_matter():
    X, y = regression(n=300, p=60)
    X["x0"] *= 1e6
    summary = spm.ridge(X[X.columns[::-1]], y).summary()
    assert [line.split()[0] for line in summary.splitlines()[4:7]] == ["x0", "x1", "x2"]
    assert "... and 41 more: see tidy()" in summary
    assert "In order of entry: x0, x1, x2" in spm.lasso_path(X[X.columns[::-1]], y).summary()


def test_an_iv_leads_with_its_effect():
    lines = spm.iv("y ~ x0 + x1 | d ~ z0", trial()).summary().splitlines()
    assert [line.split()[0] for line in lines[3:7]] == ["d", "x0", "x1", "Intercept"]


def test_what_is_cut_is_counted():
    table = Table(["", "n"], [[f"two\nlines {j}", j] for j in range(50)])
    summary = summarize("Title", [table, table], [f"note {j}" for j in range(9)])
    assert len(summary.splitlines()) <= 40
    assert summary.count("two lines") == 2 * 13
    assert summary.count("... and 37 more: see tidy()") == 2
    assert summary.endswith("... and 4 more: see notes")


def test_drawing_and_tables_load_on_first_use_and_name_what_is_missing():
    script = """
import sys, numpy as np, sparsemetrics as spm
fit = spm.lasso(np.eye(20), np.arange(20.0))
print(sorted({"matplotlib", "maketables", "pandas"} & set(sys.modules)))
sys.modules["matplotlib"] = sys.modules["maketables"] = None
for call in (fit.plot, lambda: spm.etable(fit)):
    try:
        call()
    except ImportError as error:
        print(error)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    loaded, plots, tables = done.stdout.splitlines()
    assert loaded == "[]"
    assert "pip install matplotlib" in plots
    assert 'pip install "maketables' in tables
