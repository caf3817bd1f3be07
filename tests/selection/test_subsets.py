import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import sparsemetrics as spm
from sparsemetrics import SparsemetricsWarning
from support import shared
from support.selection import close, dummies, frame, least_squares, partial, problem, survey

CRITERIA = ["aic", "aicc", "bic", "ebic", "cp", "adjr2"]
any_size = pytest.mark.filterwarnings("ignore:.*chose the largest|The chosen size is the largest")


def rss(X, y, columns, weights=None):
    weights = np.ones(len(y)) if weights is None else weights / weights.mean()
    design = np.c_[np.ones(len(y)), X[:, list(columns)]]
    return weights @ partial(y, design, weights) ** 2


def brute_force(X, y, size, weights=None):
    """Every model of a size as (RSS, columns), the best first."""
    models = itertools.combinations(range(X.shape[1]), size)
    return sorted((rss(X, y, columns, weights), columns) for columns in models)


def positions(names):
    return tuple(int(name[1:]) for name in names)


def hard_design(kind, seed):
    X, y = problem(
        seed, 9 if kind == "wide" else 60, 14 if kind == "plain" and not seed else 10, 0.6
    )
    if kind == "dependent":
        X[:, 3], X[:, 7] = X[:, 0] + X[:, 1], X[:, 2]
    if kind == "dummies":
        X[:, 4:8] = dummies(np.arange(60) % 4)
        y = y + X[:, 5] - X[:, 6]
    if kind == "rescaled":
        X = X * 10.0 ** np.arange(-4, 6)
    return X, y


@any_size
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["plain", "dependent", "dummies", "wide", "rescaled"])
def test_every_size_equals_brute_force(kind, seed):
    X, y = hard_design(kind, seed)
    best, scaled = spm.best_subset(X, y), X / X.std(axis=0)
    assert best.optimal
    assert len(best.rss) == min(X.shape[1], len(y) - 1) + 1
    close(best.rss, [brute_force(scaled, y, k)[0][0] for k in range(len(best.rss))], 1e-10)
    close([rss(scaled, y, positions(names)) for names in best.subsets], best.rss, 1e-10)


def test_a_polynomial_of_degree_ten_equals_brute_force():
    x = np.linspace(-9, -3, 82)
    y = np.sin(x) + 0.01 * np.random.default_rng(0).normal(size=82)
    X = x[:, None] ** np.arange(1, 11)

    def by_qr(columns):
        q = np.linalg.qr(np.c_[np.ones(82), X[:, list(columns)]])[0]
        return np.sum((y - q @ (q.T @ y)) ** 2)

    expected = [min(map(by_qr, itertools.combinations(range(10), k))) for k in range(11)]
    np.testing.assert_allclose(spm.best_subset(X, y).rss, expected, rtol=1e-6)


def test_ties_go_to_the_earliest_columns_with_a_note():
    X, y = problem(0, 80, 6)
    X[:, 4] = 3 * X[:, 0]
    best = spm.best_subset(X, y)
    assert best.selected == ["x0", "x1", "x2"]
    assert any("tie exactly" in note for note in best.notes)
    assert any("x0 = x4" in note for note in best.notes)


def test_runners_up_with_weights():
    X, y = problem(1, 50, 7, 0.5)
    weights = np.random.default_rng(1).uniform(0.2, 3, 50)
    models = spm.best_subset(X, y, weights=weights, top=3).models()
    for size in range(1, 7):
        found, expected = models[models["size"] == size], brute_force(X, y, size, weights)[:3]
        assert [positions(names) for names in found["columns"]] == [m[1] for m in expected]
        close(found["rss"], [m[0] for m in expected])


def test_kept_columns_are_in_every_model():
    X, y = problem(2, 70, 7, 0.4)
    best = spm.best_subset(X, y, keep=["x5", 6])
    for size, names in enumerate(best.subsets):
        others = itertools.combinations(range(5), size)
        assert positions(names) == min(((*c, 5, 6) for c in others), key=lambda c: rss(X, y, c))
    close(
        [best.intercept, *best.coef[best.selected]],
        least_squares(X[:, positions(best.selected)], y),
    )


def test_a_factor_enters_whole():
    data = survey()
    best = spm.best_subset("y ~ .", data)
    assert all(sum("region" in name for name in names) in (0, 2) for names in best.subsets)
    assert len(best.rss) == 7
    assert list(best.table().loc[best.size][["a", "age", "sex", "region"]]) == [True] * 4
    design = np.c_[np.ones(120), data.a, data.age, dummies(*data[["sex", "region"]].to_numpy().T)]
    close(data.y - best.predict(data), partial(data.y.to_numpy(), design))


def test_fixed_effects_equal_kept_dummies():
    X, y = problem(3, 90, 6)
    group = np.arange(90) % 9
    data = frame(X, y + group, g=group)
    absorbed, explicit = (
        spm.best_subset("y ~ . | g", data),
        spm.best_subset("y ~ . + C(g)", data, keep="C(g)"),
    )
    close(absorbed.rss, explicit.rss)
    close(absorbed.scores()["bic"], explicit.scores()["bic"])
    close(absorbed.predict(data), explicit.predict(data))


@any_size
@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("seed", range(4))
def test_the_winner_alone_is_the_winner_among_all_sizes(criterion, seed):
    X, y = problem(seed, 40, 12, 0.5)
    y = y + 0.3 * X[:, 3:8].sum(axis=1)
    every, alone = (
        spm.best_subset(X, y, criterion),
        spm.best_subset(X, y, criterion, all_sizes=False),
    )
    scores = every.table()[criterion]
    assert every.size == (scores.idxmax() if criterion == "adjr2" else scores.idxmin())
    assert alone.selected == every.selected
    assert alone.optimal
    assert alone.rss[alone.size] == pytest.approx(every.rss[every.size])


def test_cross_validation_repeats_the_search_in_each_fold():
    (X, y), folds = problem(4, 60, 6, 0.5), np.arange(60) % 4
    errors = np.zeros((4, 7))
    for fold, size in itertools.product(range(4), range(7)):
        train = folds != fold
        columns = list(brute_force(X[train], y[train], size)[0][1])
        intercept, *slopes = least_squares(X[train][:, columns], y[train])
        errors[fold, size] = np.mean((y - intercept - X[:, columns] @ slopes)[~train] ** 2)
    best = spm.best_subset(X, y, spm.CV(folds))
    close(best.table()["cv"], errors.mean(axis=0))
    assert best.size == errors.mean(axis=0).argmin()
    assert spm.best_subset(X, y, spm.CV(folds, rule="1se")).size <= best.size


def test_a_search_that_is_cut_off_says_so():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 120)), rng.normal(size=300)
    with pytest.warns(SparsemetricsWarning, match="time_limit=0.05.*not proved"):
        best = spm.best_subset(X, y, time_limit=0.05)
    assert not best.optimal
    assert 0 < best.gap <= 1
    assert all(r.lower_bound <= r.models[0].rss * (1 + 1e-12) for r in best.rankings.values())
    assert "not proved optimal" in best.summary()


def test_small_sizes_among_hundreds_of_columns():
    X, y = problem(5, 60, 300)
    with pytest.warns(SparsemetricsWarning, match="Raise max_size"):
        best = spm.best_subset(X, y, max_size=3)
    assert (best.selected, best.optimal, best.criterion) == (["x0", "x1", "x2"], True, "ebic")


@pytest.mark.parametrize("search", [spm.best_subset, spm.stepwise])
def test_degenerate_outcomes(search):
    X, y = problem(6, 30, 8)
    assert search(X, X[:, 2] - X[:, 5] + 7).selected == ["x2", "x5"]
    assert search(X, X[:, 2] - X[:, 5], criterion="cv").selected == ["x2", "x5"]
    assert search(X[:, 0], y).selected == ["x0"]
    flat = search(X, np.full(30, 0.3))
    assert (flat.selected, flat.intercept) == ([], pytest.approx(0.3))
    assert "constant" in flat.notes[0]


@pytest.mark.parametrize("search", [spm.best_subset, spm.stepwise])
def test_units_storage_and_threads_change_nothing(search):
    X, y = problem(7, 300, 24, 0.5)
    X[:, 9] = 0.1
    best = search(X, y, threads=1)
    assert np.array_equal(search(X, y, threads=2).rss, best.rss)
    assert search(sparse.csr_array(X), y).subsets == best.subsets
    moved = search(X * 10.0 ** np.linspace(-8, 8, 24) + 1e6 * (np.arange(24) == 12), 1e-8 * y)
    assert moved.subsets == best.subsets
    assert any("x9" in note for note in best.notes)
    assert pickle.loads(pickle.dumps(best)).table().equals(best.table())


def test_forward_selection_among_tens_of_thousands():
    X, y = problem(8, 80, 20_000)
    fit = spm.stepwise(X, y, max_size=8)
    assert (fit.selected, fit.optimal) == (["x0", "x1", "x2"], False)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X, y: spm.best_subset(X, y, "bix"), "Did you mean 'bic'"),
        (lambda X, y: spm.best_subset(X, y, "cv", all_sizes=False), "all_sizes"),
        (lambda X, y: spm.best_subset(X, y, keep="x77"), "x77"),
        (lambda X, y: spm.best_subset(X, y, max_size=-1), "max_size"),
        (lambda X, y: spm.best_subset(X[:8], y[:8], "cp"), "error variance"),
        (lambda X, y: spm.best_subset(np.where(X > 2, np.nan, X), y), "NaN.*row"),
        (lambda X, y: spm.best_subset(np.tile(X, 600), y), "at most 5000 columns"),
        (lambda X, y: spm.stepwise(X[:8], y[:8], "backward"), "forward"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(*problem())


def reference_problem(entry):
    data = shared.data(entry["data"])
    if entry["data"] == "hitters.csv":
        data = data.dropna()
        for name, level in (("League", "N"), ("Division", "W"), ("NewLeague", "N")):
            data = data.assign(**{name: data[name] == level}).rename(columns={name: name + level})
        return data.drop(columns="Salary"), data.Salary
    if entry["data"] == "diabetes64.csv.gz":
        return data.iloc[:, 1:41], data.y
    return data[entry["results"]["subsets"][-1]], data.literacy


@shared.entries("subsets.json")
def test_agrees_with_leaps(entry):
    (X, y), expected, method = reference_problem(entry), entry["results"], entry["id"].split("_")[1]
    fit = spm.best_subset(X, y) if method == "exhaustive" else spm.stepwise(X, y, method)
    # The diabetes entry lists no columns, only sums of squares.
    if any(expected["subsets"]):
        assert list(map(set, fit.subsets[1:])) == list(map(set, expected["subsets"]))
    np.testing.assert_allclose(fit.rss[1:], expected["rss"], rtol=1e-9)
    if "cp" in expected:
        scores = fit.table().loc[1:]
        leaps_bic = scores["bic"] - len(y) * np.log(expected["tss"] / len(y))
        ours = pd.concat([scores["cp"], scores["adjr2"], leaps_bic])
        np.testing.assert_allclose(
            ours, expected["cp"] + expected["adj_r2"] + expected["bic_leaps"], rtol=1e-8
        )


def test_the_bic_winner_of_all_64_diabetes_columns():
    best = spm.best_subset("y ~ .", shared.data("diabetes64.csv.gz"), "bic", all_sizes=False)
    assert (best.size, round(best.rss[7]), best.optimal) == (7, 1_221_328, True)


@pytest.mark.parametrize("search", [spm.best_subset, spm.stepwise])
def test_a_short_search_among_many_columns_has_a_cp(search):
    X, y = problem(n=300, p=140)
    # One signal is left, so that the chosen size is not the largest searched.
    y = y + 1.5 * X[:, 1] - X[:, 2]
    coef = least_squares(X, y)
    variance = np.sum((y - coef[0] - X @ coef[1:]) ** 2) / (300 - 141)
    fit = search(X, y, criterion="ebic", max_size=2)
    close(fit.scores().cp, fit.rss / variance - 300 + 2 * np.arange(1, 4))
