"""Cross-validation against a loop that refits on each training set."""

import numpy as np
import pytest
from scipy import sparse, special
from sklearn import linear_model, metrics, model_selection

import sparsemetrics as spm
from sparsemetrics.data.factor import Factor
from sparsemetrics.selection.folds import random_folds
from support.selection import close, dummies, family, frame, least_squares, logit_fit, problem

LAMBDAS = np.geomspace(0.25, 0.02, 6)


def score(name, y, index, w, logit):
    mean = special.expit(index) if logit else index
    if name == "auc":
        return metrics.roc_auc_score(y, index, sample_weight=w)
    if name == "deviance":
        return 2 * metrics.log_loss(y, mean.clip(1e-5, 1 - 1e-5), sample_weight=w, labels=[0, 1])
    return np.average((y - mean) ** 2, weights=w)


def by_hand(X, y, folds, indices, w=None, name="mse", logit=False):
    """`indices(training)` gives the linear index of all rows, at each lambda."""
    w = np.ones(len(y)) if w is None else w
    masks = [folds == k for k in np.unique(folds)]
    scores = [[score(name, y[m], eta[m], w[m], logit) for eta in indices(~m)] for m in masks]
    shares = np.array([w[m].sum() for m in masks]) / w.sum()
    mean = shares @ scores
    return mean, np.sqrt(shares @ (scores - mean) ** 2 / (len(masks) - 1))


def refitting(X, y, w=None, **options):
    def indices(rows):
        weights = None if w is None else w[rows]
        path = spm.lasso_path(X[rows], y[rows], lambdas=LAMBDAS, weights=weights, **options)
        return path.coef @ X.T + path.intercept[:, None]

    return indices


def assert_curve(curve, expected):
    close(curve.mean, expected[0], 1e-6)
    close(curve.se, expected[1], 1e-6)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("p", [8, 300])
@pytest.mark.parametrize("l1_ratio", [1, 0.5, 0])
@pytest.mark.parametrize(
    ("logit", "name"), [(False, "mse"), (True, "deviance"), (True, "mse"), (True, "auc")]
)
def test_no_held_out_row_reaches_its_fit(logit, name, l1_ratio, p, storage):
    X, y = problem(0, 90, p, logit=logit)
    folds, w = np.arange(90) % 3, np.random.default_rng(0).uniform(0.5, 2, 90)
    # One fold has its own means and scales, and a column that is constant without it.
    X[folds == 0, :5] = 3 * X[folds == 0, :5] + 2
    X[:, 6] = (folds == 1) * (y > y.mean())
    options = {"family": family(logit), "l1_ratio": l1_ratio, "keep": 4}
    rule = spm.CV(folds, lambdas=LAMBDAS, score=name)
    fit = spm.elastic_net(storage(X), y, rule, weights=w, **options)
    expected = by_hand(X, y, folds, refitting(X, y, w, **options), w, name, logit)
    assert_curve(fit.cv, expected)
    assert fit.cv.index_min == np.argmin(-fit.cv.mean if name == "auc" else fit.cv.mean)


def test_the_one_standard_error_rule_takes_the_largest_penalty_within_reach():
    X, y = problem()
    best, sparser = spm.lasso(X, y, "cv"), spm.lasso(X, y, "cv1se")
    curve = best.cv
    reach = curve.mean.min() + curve.se[curve.mean.argmin()]
    assert sparser.lambda_ == curve.lambdas[curve.mean <= reach].max() > best.lambda_
    close(sparser.coef, spm.lasso(X, y, sparser.lambda_).coef)


@pytest.mark.parametrize("keep", [None, [0, 5]])
@pytest.mark.parametrize("p", [8, 60])
def test_ridge_leaves_one_out_in_closed_form(p, keep):
    X, y = problem(1, 40, p)
    w = np.random.default_rng(1).uniform(0.5, 2, 40)
    design, penalized = np.c_[np.ones(40), X], np.r_[0, ~np.isin(np.arange(p), keep or [])]

    def indices(rows):
        # The closed form holds the penalty on the sum of squares fixed.
        weighted = design[rows].T * w[rows] / w.sum()
        systems = [weighted @ design[rows] + np.diag(level * penalized) for level in LAMBDAS]
        return [design @ np.linalg.solve(system, weighted @ y[rows]) for system in systems]

    fit = spm.ridge(X, y, spm.CV("loo", lambdas=LAMBDAS), weights=w, keep=keep, standardize=False)
    assert_curve(fit.cv, by_hand(X, y, np.arange(40), indices, w))


def test_ridge_leaves_one_out_with_fixed_effects():
    X, y = problem(1, 40, 6)
    g, rule = np.arange(40) % 5, spm.CV("loo", lambdas=LAMBDAS)
    absorbed = spm.ridge("y ~ . | g", frame(X, y + g, g=g), rule, standardize=False)
    explicit = spm.ridge(np.c_[dummies(g)[:, 1:], X], y + g, rule, keep=range(4), standardize=False)
    close(absorbed.cv.mean, explicit.cv.mean)


def test_lasso_leaves_one_out():
    X, y = problem(2, 40)
    fit = spm.lasso(X, y, spm.CV("loo", lambdas=LAMBDAS))
    assert_curve(fit.cv, by_hand(X, y, np.arange(40), refitting(X, y)))


def test_curves_match_scikit_learn():
    X, y = problem(3)
    folds = np.arange(100) % 5
    split = model_selection.PredefinedSplit(folds)
    theirs = linear_model.LassoCV(alphas=LAMBDAS, cv=split, tol=1e-13).fit(X, y)
    ours = spm.lasso(X, y, spm.CV(folds, lambdas=LAMBDAS), standardize=False)
    close(ours.cv.mean, theirs.mse_path_.mean(axis=1))
    theirs = linear_model.RidgeCV(100 * LAMBDAS, store_cv_results=True).fit(X, y)
    ours = spm.ridge(X, y, spm.CV("loo", lambdas=LAMBDAS), standardize=False)
    close(ours.cv.mean, theirs.cv_results_.mean(axis=0))


@pytest.mark.parametrize("clustered", [False, True])
@pytest.mark.parametrize("logit", [False, True])
def test_repeats_average_their_curves(logit, clustered):
    X, y = problem(4, logit=logit)
    labels = np.arange(100) // 4 if clustered else None
    rule = spm.CV(4, lambdas=LAMBDAS, repeats=3)
    fit = spm.lasso(X, y, rule, family=family(logit), cluster=labels, seed=7)
    cluster = Factor.of("g", labels) if clustered else None
    indices, name = refitting(X, y, family=family(logit)), "deviance" if logit else "mse"
    splits = random_folds(100, 4, 3, 7, cluster, y if logit else None)
    means, errors = np.stack([by_hand(X, y, s, indices, None, name, logit) for s in splits], 1)
    assert_curve(fit.cv, (means.mean(axis=0), np.sqrt(np.mean(errors**2, axis=0))))
    assert not np.array_equal(splits[0], splits[1])


def test_folds_keep_clusters_whole_and_classes_balanced():
    cluster = Factor.of("g", np.random.default_rng(0).integers(0, 23, 200))
    [folds] = random_folds(200, 5, 1, 0, cluster)
    assert cluster.nested_in(Factor.of("fold", folds))
    assert set(folds) == set(range(5))
    classes = (np.arange(200) < 10).astype(float)
    [folds] = random_folds(200, 5, 1, 0, None, classes)
    assert np.bincount(folds, classes).tolist() == [2] * 5
    assert np.bincount(folds).tolist() == [40] * 5


@pytest.mark.parametrize(("logit", "p"), [(False, 8), (False, 250), (True, 8)])
def test_post_scores_the_refit(logit, p):
    X, y = problem(5, 150, p, logit=logit)
    folds, lambdas = np.arange(150) % 5, LAMBDAS[:4]

    def indices(rows):
        path = spm.lasso_path(X[rows], y[rows], family(logit), lambdas=lambdas)
        for used in path.coef != 0:
            coef = (logit_fit if logit else least_squares)(X[rows][:, used], y[rows])
            yield coef[0] + X[:, used] @ coef[1:]

    fit = spm.lasso(X, y, spm.CV(folds, lambdas=lambdas, post=True), family=family(logit))
    name = "deviance" if logit else "mse"
    assert_curve(fit.cv, by_hand(X, y, folds, indices, None, name, logit))


@pytest.mark.parametrize("options", [{}, {"adaptive": True}])
def test_fixed_effects_and_adaptive_weights_are_learnt_in_each_fold(options):
    X, y = problem(6, 90)
    folds, g = np.arange(90) % 3, np.arange(90) // 15
    data = frame(X + g[:, None], y + g**2, g=g)

    def indices(rows):
        fits = [spm.lasso("y ~ . | g", data[rows], level, **options) for level in LAMBDAS]
        return [fit.predict(data) for fit in fits]

    fit = spm.lasso("y ~ . | g", data.assign(k=folds), spm.CV("k", lambdas=LAMBDAS), **options)
    assert_curve(fit.cv, by_hand(X, data.y.to_numpy(), folds, indices))


def test_the_best_of_several_mixes_wins():
    X, y = problem(7, 60, 30, rho=0.6)
    ratios = [0.1, 0.5, 1.0]
    scores = [spm.elastic_net(X, y, l1_ratio=ratio).cv.mean.min() for ratio in ratios]
    fit = spm.elastic_net(X, y, l1_ratio=ratios)
    assert (fit.l1_ratio, fit.cv.mean.min()) == (ratios[np.argmin(scores)], min(scores))


@pytest.mark.parametrize("folds", [10, "loo"])
def test_ridge_predicts_as_well_as_on_a_very_wide_grid(folds):
    errors = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X, coef = rng.normal(size=(1090, 100)), rng.normal(size=100) / 2
        y = X @ coef + rng.normal(size=1090)
        rules = spm.CV(folds), spm.CV(folds, lambdas=np.geomspace(1e7, 1e-7, 400))
        fits = [spm.ridge(X[:90], y[:90], rule) for rule in rules]
        assert fits[0].cv.mean.min() <= 1.005 * fits[1].cv.mean.min()
        errors.append([np.mean((y[90:] - fit.predict(X[90:])) ** 2) for fit in fits])
    default, wide = np.mean(errors, axis=0)
    assert default <= 1.01 * wide


def test_a_grid_whose_best_point_is_its_last_is_extended():
    X, _ = problem(8, 100, 120)
    y = X[:, 0] + 5e-3 * X[:, 1] + 2e-3 * np.random.default_rng(0).normal(size=100)
    fit = spm.lasso(X, y)
    assert fit.cv.index_min > 99
    assert fit.cv.index_min < len(fit.cv.lambdas) - 1
    assert "x1" in fit.selected
    assert "smaller one may be better" in spm.lasso(X, y, spm.CV(lambdas=LAMBDAS)).notes[0]


def test_too_few_rows_or_clusters_for_the_folds_are_refused():
    X, y = problem(n=6)
    with pytest.raises(ValueError, match=r"only 6 rows.*at most 6 folds"):
        spm.lasso(X, y)
    with pytest.raises(ValueError, match="only 1 cluster,"):
        spm.lasso(X, y, cluster=np.zeros(6))
    with pytest.raises(ValueError, match="too few rows or folds"):
        spm.lasso(X, y, spm.CV(np.zeros(6)))
