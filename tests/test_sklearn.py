import numpy as np
import pytest
from scipy import sparse
from sklearn import linear_model
from sklearn.model_selection import GridSearchCV, KFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import sparsemetrics as spm
from sparsemetrics import sklearn as adapters


@pytest.fixture
def data():
    import pandas as pd

    s = spm.designs.sparse_linear(300, 8, signals=2)(np.random.default_rng(0))
    return pd.DataFrame(s.X, columns=list("abcdefgh")), s.y


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", adapters.__all__)
def test_check_estimator(name):
    assert len(check_estimator(getattr(adapters, name)())) > 40


def test_a_numeric_penalty_is_alpha_with_weights_and_sparse_input(data):
    X, y = data
    weights = np.random.default_rng(1).uniform(size=300)
    ours = adapters.Lasso(0.1, standardize=False).fit(sparse.csr_array(X.to_numpy()), y, weights)
    theirs = linear_model.Lasso(0.1, tol=1e-13).fit(X, y, weights)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-8)


@pytest.mark.parametrize("selector", [adapters.BestSubset, adapters.StabilitySelection])
def test_a_grid_search_over_a_pipeline_keeps_names(data, selector):
    pipeline = make_pipeline(selector(keep="h"), adapters.Lasso()).set_output(transform="pandas")
    if selector is adapters.StabilitySelection:
        pipeline[0].set_params(q=2)
    best = GridSearchCV(pipeline, {"lasso__penalty": [0.01, 5.0]}, cv=3).fit(*data).best_estimator_
    assert best[-1].penalty == 0.01
    assert best[0].result_.selected == list(best[-1].feature_names_in_) == ["a", "b", "h"]


def test_splitters(data):
    held = spm.lasso(*data, spm.CV(np.arange(300) // 100))
    assert adapters.Lasso(cv=KFold(3)).fit(*data).lambda_ == pytest.approx(held.lambda_)
    with pytest.raises(ValueError, match="each row once"):
        adapters.Lasso(cv=TimeSeriesSplit()).fit(*data)


def test_doubleml():
    doubleml = pytest.importorskip("doubleml")
    s = spm.designs.many_controls(600, 20)(np.random.default_rng(0))
    d = 1.0 * (s.d > 0)
    sample = doubleml.DoubleMLData.from_arrays(s.X, s.y - 0.5 * s.d + d, d)
    model = doubleml.DoubleMLPLR(
        sample, adapters.Lasso(), adapters.LogisticLasso(), draw_sample_splitting=False
    )
    model.set_sample_splitting(list(KFold(3).split(s.X))).fit()
    assert abs(model.coef[0] - 1) < 3 * model.se[0] < 0.5
