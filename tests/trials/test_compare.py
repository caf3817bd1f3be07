import pickle

import numpy as np
import pytest

import sparsemetrics as spm
from support import shared
from support.trials import pilot, villages


def test_emerge_flatters_itself_in_sample():
    data, formula = shared.data("emerge.csv"), "literacy ~ . - strata - enumerator"
    result = spm.compare(formula, data)
    scores = result.scores().loc[["ols", "subset", "cv"]]
    assert (scores.r2_in / scores.r2_out).between(1.7, 2.3).all()
    assert result.selected == {
        "ols": result.variables,
        "subset": spm.best_subset(formula, data).selected,
        "stepwise": spm.stepwise(formula, data).selected,
        "cv": spm.lasso(formula, data).selected,
        "cv1se": spm.lasso(formula, data, "cv1se").selected,
        "plugin": spm.lasso(formula, data, "plugin").selected,
        "elastic_net": spm.elastic_net(formula, data).selected,
        "stability": spm.stability_selection(formula, data).selected,
    }


def test_the_selection_is_repeated_in_each_fold():
    data = pilot(0, 120, [0.5, 0.25, 0.2, 0.2, 0, 0, 0, 0]).assign(fold=np.arange(120) % 4)
    left = null = 0
    for k in range(4):
        train, test = data[data.fold != k], data[data.fold == k]
        left += np.sum((test.y - spm.best_subset("y ~ . - fold", train).predict(test)) ** 2)
        null += np.sum((test.y - train.y.mean()) ** 2)
    row = spm.compare("y ~ .", data, "subset", folds="fold", n=900, take_up=0.8).scores().iloc[0]
    assert row.r2_out == pytest.approx(1 - left / null)
    assert row.mde == pytest.approx(
        spm.mde(900, r2=row.r2_out, covariates=row["size"], take_up=0.8)
    )


def test_noise_earns_nothing_out_of_sample():
    result = spm.compare("y ~ .", pilot(0, 80, np.zeros(40)), ["ols", "cv", "plugin"], folds=5)
    scores = result.scores()
    assert scores.r2_in["ols"] > 0.3
    assert (scores.r2_out <= 0).all()
    assert (scores.mde >= result.unadjusted).all()


def test_folds_keep_clusters_whole():
    """Thirty village traits identify thirty villages, which helps only if a village is split."""
    rng, village = np.random.default_rng(0), np.repeat(np.arange(30), 10)
    X, y = rng.normal(size=(30, 29))[village], rng.normal(size=30)[village] + rng.normal(size=300)
    assert spm.compare(X, y, "ols").scores().r2_out["ols"] > 0.2
    assert spm.compare(X, y, "ols", cluster=village).scores().r2_out["ols"] < 0


def test_a_cluster_trial_splits_the_r_squared():
    data = villages(0, 400)
    result = spm.compare("y ~ .", data, "subset", cluster="village", clusters=50, cluster_size=20)
    row = result.scores().iloc[0]
    assert result.selected["subset"] == ["x", "w"]
    assert (result.icc, row.r2_within) == pytest.approx((0.2, 0.5), abs=0.03)
    assert row.r2_between == pytest.approx(0.5, abs=0.1)
    shares = {"r2_between": row.r2_between, "r2_within": row.r2_within, "covariates": 1}
    assert row.mde == pytest.approx(spm.mde(clusters=50, cluster_size=20, icc=result.icc, **shares))


def test_factors_effects_weights_and_keep():
    data = pilot(1, 200).assign(g=list("abcd") * 50, s=np.arange(200) % 5, w=[0, 1, 2, 1] * 50)
    result = spm.compare("y ~ . | s", data, weights="w", keep="x3", folds=3)
    assert (result.nobs, len(result.methods)) == (150, 8)
    assert result.inclusion()[["x0", "x3"]].all(axis=None)
    assert "net of the fixed effects" in result.summary()


def test_a_method_that_cannot_run_is_left_out_unless_asked_for():
    data = pilot(0, 60, [1.0])
    result = spm.compare("y ~ .", data, folds=3)
    assert "stability" not in result.methods
    assert any("Left out stability" in note for note in result.notes)
    with pytest.raises(ValueError, match="'stability' failed"):
        spm.compare("y ~ .", data, "stability")


def test_more_columns_than_rows():
    data = pilot(0, 40, [3.0, *np.zeros(59)])
    scores = spm.compare("y ~ .", data, ["ols", "plugin"], folds=4).scores()
    assert np.isnan(scores.mde["ols"])
    assert scores.r2_out["plugin"] > 0.7


def test_the_result():
    data = pilot(0, 3000).rename(columns={"x0": "<b>"})
    result = spm.compare("y ~ .", data, ["ols", "plugin"], folds=3)
    assert len(stored := pickle.dumps(result)) < 3000
    assert pickle.loads(stored).summary() == result.summary()
    assert result.tidy().selected.tolist() == [result.variables, ["<b>", "x1"]]
    assert result.table().loc["plugin", ["size", "x1", "x2"]].tolist() == [2, True, False]
    assert "&lt;b&gt;" in result._repr_html_()
    assert repr(result) == "<Comparison of 2 methods for y, among 4 columns>"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": ["plugn"]}, "Did you mean 'plugin'"),
        ({"methods": []}, "methods is empty"),
        ({"clusters": 20, "cluster_size": 5}, "needs icc"),
        ({"n": [100, 200]}, "n takes one number"),
        ({"keep": "x9"}, "keep names 'x9'"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        spm.compare("y ~ .", pilot(0), **options)
