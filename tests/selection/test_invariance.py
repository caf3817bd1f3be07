"""What must change no selection: units, origins, order, labels, storage and threads."""

import numpy as np
import pytest
from scipy import sparse

import sparsemetrics as spm
from support.selection import close, family, problem, survey

pytestmark = pytest.mark.filterwarnings("ignore:.*largest model:sparsemetrics.SparsemetricsWarning")

METHODS = {
    "cv": {"penalty": "cv"},
    "bic": {"penalty": "bic"},
    "plugin": {"penalty": "plugin"},
    "sqrt": {"penalty": spm.Plugin(sqrt=True)},
    "kept": {"penalty": "plugin", "keep": 5},
    "adaptive": {"penalty": "ebic", "adaptive": True},
    "net": {"penalty": "cv1se", "l1_ratio": 0.5},
    "net aicc": {"penalty": "aicc", "l1_ratio": 0.5},
    "ridge": {"penalty": "cv", "l1_ratio": 0},
    "ridge loo": {"penalty": "loo", "l1_ratio": 0},
    "logit": {"penalty": "cv", "family": "binomial"},
    "logit plugin": {"penalty": "plugin", "family": "binomial"},
}


@pytest.fixture(params=METHODS)
def method(request):
    return {"l1_ratio": 1} | METHODS[request.param]


@pytest.fixture(params=[(0, 100, 10), (1, 80, 120)], ids=["tall", "wide"])
def case(request, method):
    return problem(*request.param, rho=0.3, logit="family" in method)


def assert_same(coef, expected, tolerance=1e-6):
    np.testing.assert_array_equal(np.asarray(coef) != 0, expected != 0)
    close(coef, expected, tolerance)


@pytest.mark.parametrize("unit", [1e-8, 1e8])
def test_units(case, method, unit):
    X, y = case
    scales = np.random.default_rng(0).choice([1e-8, -1, 1e8], X.shape[1])
    unit = 1 if "family" in method else unit
    moved = spm.elastic_net(X * scales, y * unit, **method)
    assert_same(moved.coef * scales / unit, spm.elastic_net(X, y, **method).coef)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("shift", [1e6, 1e9])
def test_origins(case, method, shift, storage):
    shifts = shift * (np.arange(case[0].shape[1]) % 2 == 0)
    X, y = case[0] + shifts, case[1] + shift
    # Subtracting the shift again leaves exactly the digits that the shifted data hold.
    expected = spm.elastic_net(X - shifts, y - shift, **method)
    assert_same(spm.elastic_net(storage(X), y, **method).coef, expected.coef)


def test_the_order_of_rows_and_columns(case, method):
    (X, y), rng = case, np.random.default_rng(0)
    rows, columns = rng.permutation(len(y)), rng.permutation(X.shape[1])
    moved = dict(method)
    if method["penalty"] in ("cv", "cv1se"):
        folds = np.arange(len(y)) % 5
        method["penalty"], moved["penalty"] = spm.CV(folds), spm.CV(folds[rows])
    if "keep" in method:
        moved["keep"] = np.flatnonzero(columns == 5)
    expected = spm.elastic_net(X, y, **method).coef.to_numpy()
    assert_same(spm.elastic_net(X[rows][:, columns], y[rows], **moved).coef, expected[columns])


def test_zero_weights_remove_rows_and_the_scale_of_weights_is_free(case, method):
    X, y = case
    w = np.random.default_rng(0).integers(0, 4, len(y)).astype(float)
    fit = spm.elastic_net(
        np.where(w[:, None] > 0, X, np.nan), y + 7 * (w == 0), weights=w, **method
    )
    expected = spm.elastic_net(X[w > 0], y[w > 0], weights=1e6 * w[w > 0], **method)
    assert_same(fit.coef, expected.coef)
    assert fit.nobs == np.count_nonzero(w)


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
