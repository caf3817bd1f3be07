import os
import pickle

import joblib
import numpy as np
import pandas as pd
import pytest

import sparsemetrics as spm
from sparsemetrics.data.checks import thread_count

CONTROLS = spm.designs.many_controls(60, 20)


def pds(s):
    return spm.double_selection(s.X, s.y, d=s.d)


def test_results_do_not_depend_on_the_workers():
    def run(**options):
        return spm.simulate(
            CONTROLS, {"pds": lambda s: spm.double_selection(s.X, s.y, d=s.d)}, 40, 3, **options
        )

    alone = run(n_jobs=1)
    assert alone["estimate"].nunique() == 40
    pd.testing.assert_frame_equal(run(n_jobs=2), alone, check_exact=True)
    with joblib.parallel_config(backend="threading", n_jobs=3):
        pd.testing.assert_frame_equal(run(), alone, check_exact=True)
    direct = pds(CONTROLS(np.random.default_rng(np.random.SeedSequence(3).spawn(8)[7])))
    assert alone.loc[7, ["lower", "upper"]].tolist() == direct.confint().loc["d"].tolist()
    assert pickle.loads(pickle.dumps(alone)).summary() == alone.summary()


def test_workers_share_the_cores():
    def look(_):
        return {"threads": thread_count(None), "process": os.getpid()}

    found = spm.simulate(CONTROLS, look, 4, n_jobs=2, threads=6).groupby("term")["estimate"]
    assert set(found.get_group("threads")) == {3}
    assert os.getpid() not in set(found.get_group("process"))


def test_the_summary_matches_the_formulas():
    table = spm.simulate(
        lambda rng: rng.normal(2.1), {"m": lambda x: (x, 1.0)}, 500, truth=2, n_jobs=1
    )
    error, found = table["estimate"].to_numpy() - 2, table.performance().iloc[0]
    covered, rmse = np.abs(error) <= 1.959963984540054, np.sqrt(np.mean(error**2))
    expected = {
        "bias": error.mean(),
        "bias_mcse": error.std(ddof=1) / 500**0.5,
        "rmse": rmse,
        "rmse_mcse": np.std(error**2, ddof=1) / 500**0.5 / (2 * rmse),
        "coverage": covered.mean(),
        "coverage_mcse": covered.std(ddof=1) / 500**0.5,
    }
    assert found[list(expected)].to_dict() == pytest.approx(expected)


def test_selections_and_prediction_error():
    design = spm.designs.sparse_linear(200, 12)
    table = spm.simulate(design, {"cv": lambda s: spm.lasso(s.X, s.y)}, 5, n_jobs=1)
    sample = design(np.random.default_rng(np.random.SeedSequence(0).spawn(1)[0]))
    fit, first = spm.lasso(sample.X, sample.y), table.iloc[0]
    assert len(table) == 5 * 12
    assert (first.true_selected, first.false_selected) == (5, len(fit.selected) - 5)
    assert first.prediction_error == np.mean((sample.y_test - fit.predict(sample.X_test)) ** 2)


def test_failures_are_rows_and_are_counted():
    estimators = {"log": lambda x: 1 / int(x > 0), "none": lambda x: None, "same": lambda x: x}
    with pytest.warns(spm.SparsemetricsWarning, match="failed in"):
        table = spm.simulate(lambda rng: rng.normal(), estimators, 30, n_jobs=1)
    negative = (table.loc[table["estimator"] == "same", "estimate"] < 0).sum()
    assert len(table) == 90
    assert table.performance()["failed"].tolist() == [negative, 30, 0]
    assert "ZeroDivisionError" in table.summary()
    with pytest.warns(spm.SparsemetricsWarning, match="3 of 3 .* In the draw"):
        assert "In the draw" in spm.simulate(lambda rng: 1 / 0, pds, 3, n_jobs=1).summary()


def test_warnings_and_missing_estimates_are_recorded():
    design = spm.designs.many_instruments(concentration=0)
    table = spm.simulate(design, lambda s: spm.lasso_iv(None, s.y, d=s.d, Z=s.Z), 5, n_jobs=1)
    assert table["warning"].str.contains("No instrument").all()
    assert "lacks an estimate in 5" in table.summary()


def test_the_designs_have_their_stated_moments():
    rng = np.random.default_rng(0)
    s = spm.designs.many_controls(100_000, 6, r2_d=0.8, heteroskedastic=True)(rng)
    lags = np.abs(np.subtract.outer(range(6), range(6)))
    np.testing.assert_allclose(np.cov(s.X.T), 0.5**lags, atol=0.02)
    assert s.d.var() == pytest.approx(5, rel=0.02)
    s = spm.designs.many_instruments(100_000, 6, concentration=50_000)(rng)
    np.testing.assert_allclose(np.cov(s.d, s.y - s.d), [[1.5, 0.6], [0.6, 1]], atol=0.02)


@pytest.mark.parametrize(
    "bad", [{"reps": 0}, {"level": 95}, {"n_jobs": 0}, {"truth": "d"}, {"checkpoint": 1}]
)
def test_bad_options_are_named(bad):
    with pytest.raises((TypeError, ValueError), match=next(iter(bad))):
        spm.simulate(CONTROLS, pds, **bad)
