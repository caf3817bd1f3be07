import pickle
import re

import numpy as np
import pytest
from scipy import sparse

import sparsemetrics as spm
from sparsemetrics import SparsemetricsWarning
from sparsemetrics.selection.stability.bounds import Bounds
from support import shared
from support.selection import frame, problem

SIGNALS = ["x0", "x1", "x2"]
any_q = pytest.mark.filterwarnings("ignore:q=.* holds the selection back")


@shared.entries("stability.json")
def test_bounds_agree_with_stabs(entry):
    assumption, results = entry["settings"]["assumption"], entry["results"]
    for case in results["bound"]:
        bound = Bounds(case["p"], 50, assumption).at(case["q"], case["cutoff"])
        tolerance = 1e-4 if "pfer_tight" in case else 1e-12
        assert bound == pytest.approx(case.get("pfer_tight", case["pfer"]), rel=tolerance)
    for case in results["solve_q"]:
        assert (
            Bounds(case["p"], 50, assumption).largest_q(case["cutoff"], case["target"]) == case["q"]
        )
    for case in results["solve_cutoff"]:
        bounds = Bounds(case["p"], 50, assumption)
        if case["pfer"] > case["target"] * (1 + 1e-9):
            with pytest.raises(ValueError, match="not attainable"):
                bounds.least_threshold(case["q"], case["target"])
        else:
            assert bounds.least_threshold(case["q"], case["target"]) == pytest.approx(
                case["cutoff"]
            )


def test_any_two_settings_give_the_third():
    X, y = problem(0, 120, 100)
    default = spm.stability_selection(X, y)
    assert (default.q, default.threshold, default.bound) == (7, 0.75, pytest.approx(0.98))
    assert spm.stability_selection(X, y, q=10, threshold=0.9).bound == pytest.approx(1.25)
    assert spm.stability_selection(X, y, q=10, pfer=2).threshold == pytest.approx(0.75)
    assert spm.stability_selection(X, y, fwer=0.2, threshold=1).q == 4
    sharper = [spm.stability_selection(X, y, assumption=a).q for a in ("unimodal", "r-concave")]
    assert default.q < sharper[0] < sharper[1]
    assert "exchangeable" in default.summary()


@any_q
@pytest.mark.parametrize("rho", [0, 0.6])
@pytest.mark.parametrize("assumption", ["none", "r-concave"])
def test_false_selections_stay_within_the_bound_and_signals_are_found(rho, assumption):
    fits = [
        spm.stability_selection(*problem(seed, 150, 100, rho), assumption=assumption, seed=seed)
        for seed in range(25)
    ]
    assert np.mean([len(set(fit.selected) - set(SIGNALS)) for fit in fits]) <= fits[0].bound <= 1
    assert np.mean([set(SIGNALS) <= set(fit.selected) for fit in fits]) >= 0.9
    assert all(fit.sizes.max() <= fit.q for fit in fits)


@any_q
@pytest.mark.parametrize("q", [1, 2, 15])
def test_every_half_sample_selects_exactly_q_even_if_columns_leave(q):
    X, y = problem(1, 40, 60, 0.9)
    fit = spm.stability_selection(X, y, q=q)
    assert (fit.sizes == q).all()
    assert fit.probability.sum() == pytest.approx(q)
    assert (np.diff(fit.path.to_numpy(), axis=0) >= 0).all()


def test_a_pair_of_clusters_gives_the_lassos_of_its_two_halves():
    (X, y), half = problem(2, 80, 30, 0.4), np.arange(80) % 2
    lambdas = [0.8, 0.4, 0.25]
    fit = spm.stability_selection(X, y, lambdas=lambdas, cluster=half, n_subsamples=2)
    active = np.array(
        [spm.lasso_path(X[half == k], y[half == k], lambdas=lambdas).coef != 0 for k in (0, 1)]
    )
    np.testing.assert_array_equal(fit.probability, active.mean(axis=0).max(axis=0))
    assert fit.q == active.any(axis=1).sum(axis=1).mean()
    assert fit.bound == pytest.approx(fit.q**2 / 30 / 0.5)


def test_a_binding_q_is_detected_and_its_remedy_works():
    X, y = problem(3, 200, 10)
    with pytest.warns(SparsemetricsWarning, match="q=2 holds the selection back") as caught:
        assert spm.stability_selection(X, y).selected == ["x0", "x1"]
    pfer = float(re.search(r"pfer=([\d.]+\d)", str(caught[0].message))[1])
    assert set(SIGNALS) <= set(spm.stability_selection(X, y, pfer=pfer).selected)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"sampling": "half"},
        {"weakness": 0.5},
        {"l1_ratio": 0.5},
        {"family": "binomial"},
        {"cluster": np.arange(400) // 4},
    ],
    ids=str,
)
def test_threads_storage_and_units_change_nothing(options):
    X, y = problem(4, 400, 100, logit="family" in options)
    fit = spm.stability_selection(X, y, threads=1, **options)
    assert set(SIGNALS) <= set(fit.selected)
    for other in (X, sparse.csc_array(X), X * 10.0 ** np.linspace(-8, 8, 100)):
        assert spm.stability_selection(other, y, threads=2, **options).probability.equals(
            fit.probability
        )
    assert not spm.stability_selection(X, y, seed=1, **options).probability.equals(fit.probability)
    assert pickle.loads(pickle.dumps(fit)).selected == fit.selected


def test_kept_columns_and_fixed_effects_are_not_counted():
    X, y = problem(5, 200, 101)
    group = np.arange(200) % 10
    X[:, 50] += group
    X[:, 60] = np.arange(200) == 7
    fit = spm.stability_selection("y ~ . | g", frame(X, y + 3 * group, g=group), keep="x9")
    assert fit.selected == [*SIGNALS, "x9"]
    assert (fit.q, fit.probability["x9"]) == (7, 1)
    assert fit.probability["x60"] <= 0.5


@pytest.mark.parametrize("positives", [1, 2, 3, 4])
def test_a_rare_class_is_in_every_half_or_refused(positives):
    X, y = problem(6, 101, 30)[0], np.arange(101) < positives
    if positives == 1:
        with pytest.raises(ValueError, match="100 and 1 rows"):
            spm.stability_selection(X, y, family="binomial")
    else:
        assert (spm.stability_selection(X, y, family="binomial").sizes == 3).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threshold": 0.501}, "attainable one is 50"),
        ({"threshold": 0.5}, "above 0.5"),
        ({"q": 8, "pfer": 1}, "attainable one is 6.4"),
        ({"q": 3, "pfer": 1, "threshold": 0.75}, "attainable one is 1.8"),
        ({"q": 11}, "q must be at most 10"),
        ({"pfer": 1, "fwer": 0.05}, "not both"),
        ({"assumption": "unimodal", "sampling": "half"}, "pairs"),
        ({"assumption": "concave"}, "Did you mean 'r-concave'"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        spm.stability_selection(*problem(), **options)
