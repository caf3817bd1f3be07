import pickle

import numpy as np
import pandas as pd
import pytest

import sparsemetrics as spm


def make(n=603, p=8, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, p)) + 0.5 * rng.normal(size=(n, 1))
    data = pd.DataFrame(x).add_prefix("v")
    return data.assign(y=3 + x[:, :3] @ [1, -0.5, 0.2] + rng.normal(size=n))


def chunks(data, size=97):
    return (data.iloc[i : i + size] for i in range(0, len(data), size))


def assert_same(streamed, held, rtol=1e-7):
    assert (streamed.selected, streamed.nobs) == (held.selected, held.nobs)
    np.testing.assert_allclose(streamed.coef, held.coef, rtol=rtol)
    np.testing.assert_allclose(streamed.intercept, held.intercept, rtol=rtol)


@pytest.mark.parametrize("shape", [(603, 8), (45, 60)], ids=["tall", "wide"])
@pytest.mark.parametrize("method", [spm.lasso, spm.ridge, spm.elastic_net])
def test_penalised_fits_equal_those_in_memory(method, shape):
    data = make(*shape)
    moments = spm.Moments.from_frames(chunks(data), y="y")
    streamed = method(moments)
    held = method("y ~ .", data, spm.CV(np.arange(len(data)) % 10))
    assert_same(streamed, held)
    np.testing.assert_allclose(streamed.cv.mean, held.cv.mean, rtol=1e-7)
    np.testing.assert_allclose(streamed.cv.se, held.cv.se, rtol=1e-6)
    np.testing.assert_allclose(streamed.predict(data.iloc[:, ::-1]), held.predict(data), rtol=1e-6)


@pytest.mark.parametrize(
    "penalty",
    [0.05, "aic", "aicc", "bic", "ebic", "cp", spm.Budget(1), spm.Plugin(loadings="homoskedastic")],
)
@pytest.mark.parametrize("options", [{}, {"intercept": False}, {"keep": "v7"}])
def test_rules_and_refits_count_the_true_rows(penalty, options):
    data = make().assign(w=np.arange(603) % 7)
    moments = spm.Moments.from_frames(chunks(data), "y", weights="w")
    streamed = spm.lasso(moments, penalty=penalty, **options)
    held = spm.lasso("y ~ .", data, penalty, weights="w", **options)
    assert_same(streamed, held)
    assert_same(streamed.post, held.post)


@pytest.mark.parametrize("method", [spm.best_subset, spm.stepwise])
@pytest.mark.parametrize("criterion", ["auto", "cp", "cv"])
def test_subsets_with_a_fold_column(method, criterion):
    data = make()
    fold = np.random.default_rng(1).choice(list("abcd"), len(data))
    moments = spm.Moments.from_frames(chunks(data.assign(fold=fold), 50), "y", "fold")
    streamed = method(moments, criterion=criterion)
    held = method("y ~ .", data, criterion=spm.CV(fold) if criterion == "cv" else criterion)
    assert_same(streamed, held)
    pd.testing.assert_frame_equal(streamed.scores(), held.scores(), rtol=1e-8)


def test_constant_duplicate_and_shifted_columns():
    data = make()
    data = data.assign(flat=np.resize([0.3, 0.1 + 0.2, 0.3], 603), twin=data.v0, v1=data.v1 + 1e6)
    data["v2"] *= 1e-8
    moments = spm.Moments.from_frames(chunks(data), "y")
    for method, rule in ((spm.lasso, "penalty"), (spm.best_subset, "criterion")):
        streamed, held = method(moments, **{rule: "bic"}), method("y ~ .", data, **{rule: "bic"})
        assert_same(streamed, held)
        assert streamed.notes == held.notes


def test_sums_do_not_depend_on_the_cuts():
    data = make()
    whole = spm.Moments.from_frames(data, "y")
    parts = [data[:3], data[3:250].iloc[:, ::-1], data[250:]]
    added = pickle.loads(pickle.dumps(sum(spm.Moments.from_frames(part, "y") for part in parts)))
    for label, fold in whole.by_fold.items():
        assert added.by_fold[label].rows == fold.rows
        np.testing.assert_allclose(added.by_fold[label].cross, fold.cross, atol=1e-10)
    np.testing.assert_allclose(whole.total.cross / 602, data.cov(), atol=1e-12)


def test_missing_values_and_periodic_rows_are_reported():
    data = make()
    data.loc[100, "v1"] = np.nan
    with pytest.raises(ValueError, match=r"frame 1 .*'v1' has a missing value in row 3"):
        spm.Moments.from_frames(chunks(data), "y")
    with pytest.warns(spm.SparsemetricsWarning, match="Dropped 1 row"):
        assert spm.Moments.from_frames(chunks(data), "y", missing="drop").nobs == 602
    with pytest.warns(spm.SparsemetricsWarning, match="differ in year"):
        spm.lasso(spm.Moments.from_frames(make().assign(year=np.arange(603) % 10), "y"))


@pytest.mark.parametrize(
    ("frames", "message"),
    [
        ([], "no usable rows"),
        ([make().assign(town="a")], "'town' must hold numbers"),
        ([make().assign(v1=np.inf)], "infinite value in row 0, column 'v1'"),
        ([make(), make(p=9)], "Only some of the frames have the columns 'v8'"),
    ],
)
def test_bad_frames(frames, message):
    with pytest.raises(ValueError, match=message):
        spm.Moments.from_frames(frames, "y")


@pytest.mark.parametrize(
    "call",
    [
        lambda m: spm.lasso(m, family="binomial"),
        lambda m: spm.lasso(m, penalty="plugin"),
        lambda m: spm.ridge(m, penalty="loo"),
        lambda m: spm.best_subset(m, criterion=spm.CV(5)),
        lambda m: spm.lasso(m, cluster="v0"),
        lambda m: spm.stability_selection(m),
    ],
)
def test_what_needs_rows_refuses(call):
    with pytest.raises(ValueError, match="needs the rows"):
        call(spm.Moments.from_frames(make(), "y"))
