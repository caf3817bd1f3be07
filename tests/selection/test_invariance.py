"""Invariances particular to penalised fits. Those of every estimator are in `sweep`."""

import numpy as np
import pytest
from scipy import sparse

import sparsemetrics as spm
from support.selection import close, family, problem, survey


@pytest.mark.parametrize("logit", [False, True])
def test_whole_weights_repeat_rows(logit):
    X, y = problem(logit=logit)
    w, options = 1 + np.arange(100) % 3, {"family": family(logit), "l1_ratio": 0.5}
    repeated = spm.lasso_path(X.repeat(w, axis=0), y.repeat(w), **options)
    close(spm.lasso_path(X, y, weights=w, **options).coef, repeated.coef, 1e-6)


@pytest.mark.parametrize("rule", ["cv", "bic", "plugin"])
def test_the_names_of_levels_and_clusters(rule):
    data = survey(n=200).assign(g=np.arange(200) % 25)
    renamed = data.replace({"east": "z", "west": "a", "f": "woman"}).assign(g=-data.g)
    fits = [spm.lasso("y ~ . + a:region", d, rule, cluster="g") for d in (data, renamed)]
    close(fits[1].predict(renamed), fits[0].predict(data), 1e-6)
    assert len(fits[0].selected) == len(fits[1].selected)


@pytest.mark.parametrize("shape", [(3000, 60), (120, 1500)])
@pytest.mark.parametrize("storage", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize(
    "options",
    [
        {"penalty": spm.CV(3)},
        {"penalty": spm.CV(3), "l1_ratio": 0},
        {"penalty": spm.CV(3, lambdas=[0.1, 0.03]), "family": "binomial"},
        {"penalty": spm.Plugin(x_dependent=True, draws=500)},
    ],
    ids=["lasso", "ridge", "logit", "plugin"],
)
def test_threads_change_no_bit(options, storage, shape):
    X, y = problem(2, *shape, logit="family" in options)
    X[:, 3:] *= np.abs(X[:, 3:]) > 1.5
    options = {"l1_ratio": 1} | options
    one, two = (spm.elastic_net(storage(X), y, threads=threads, **options) for threads in (1, 2))
    np.testing.assert_array_equal(one.path.coef, two.path.coef)
    assert (one.lambda_, one.intercept) == (two.lambda_, two.intercept)
    if one.cv is not None:
        np.testing.assert_array_equal(one.cv.mean, two.cv.mean)
