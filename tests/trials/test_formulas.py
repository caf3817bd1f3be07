import numpy as np
import pytest
from scipy import optimize, stats
from statsmodels.stats.power import TTestIndPower

import sparsemetrics as spm
from support.trials import assignment, rejects, village_power


@pytest.mark.parametrize("n", [60, 200, 5000])
@pytest.mark.parametrize("treated", [0.5, 0.25])
@pytest.mark.parametrize(
    ("alpha", "power", "sides"), [(0.05, 0.8, 2), (0.01, 0.9, 2), (0.05, 0.8, 1)]
)
def test_statsmodels_agrees(n, treated, alpha, power, sides):
    """It uses the noncentral t, from which the sum of two t quantiles differs by order 1/df."""
    ours = {"treated": treated, "alpha": alpha, "sides": sides}
    theirs = {"nobs1": n * treated, "ratio": 1 / treated - 1, "alpha": alpha}
    theirs["alternative"] = "two-sided" if sides == 2 else "larger"
    effect = spm.mde(n, power=power, **ours)
    gap = 0.2 / (n - 2)
    # Its own solver stops within 1e-5, which is coarser than the gap in a large trial.
    exact = optimize.brentq(
        lambda size: TTestIndPower().power(size, **theirs) - power, 0.9 * effect, 1.1 * effect
    )
    assert effect == pytest.approx(exact, rel=gap)
    assert spm.power(effect, n, **ours) == pytest.approx(
        TTestIndPower().power(effect, **theirs), abs=gap
    )
    arm = TTestIndPower().solve_power(effect, power=power, **(theirs | {"nobs1": None}))
    assert spm.sample_size(effect, power=power, **ours) == pytest.approx(arm / treated, abs=1)


def test_the_cluster_formula():
    multiplier = stats.t.ppf(0.975, 68) + stats.t.ppf(0.8, 68)
    expected = 3 * multiplier * np.sqrt((0.1 * 0.8 + 0.9 * 0.7 / 12) / (72 * 0.25)) / 0.5
    design = {"icc": 0.1, "r2_between": 0.2, "r2_within": 0.3, "covariates": 2}
    design |= {"attrition": 0.2, "take_up": 0.5, "sd": 3}
    for size in (
        {"clusters": 72, "cluster_size": 15},
        {"n": 1080, "clusters": 72},
        {"n": 1080, "cluster_size": 15},
    ):
        assert spm.mde(**size, **design) == pytest.approx(expected, rel=1e-10)
    assert spm.mde(clusters=90, cluster_size=1, icc=0.3, r2=0.4) == pytest.approx(
        spm.mde(90, r2=0.4)
    )


@pytest.mark.parametrize(
    "design",
    [{}, {"treated": 0.25, "power": 0.9}, {"attrition": 0.2, "take_up": 0.7, "sd": 5.0}],
)
def test_simulated_individual_trials_have_the_stated_power(design):
    effect = spm.mde(400, r2=0.4, covariates=1, **design)
    rng, followed = np.random.default_rng(0), round(400 * (1 - design.get("attrition", 0)))
    d = assignment(followed, design.get("treated", 0.5))
    x, e = rng.normal(size=(2, 4000, followed))
    takes = d * (rng.random(x.shape) < design.get("take_up", 1))
    y = effect * takes + design.get("sd", 1) * (0.4**0.5 * x + 0.6**0.5 * e)
    assert rejects(y, [d, x]).mean() == pytest.approx(design.get("power", 0.8), abs=0.03)


@pytest.mark.parametrize(("clusters", "size"), [(72, 15), (30, 40)])
def test_simulated_cluster_trials_have_the_stated_power(clusters, size):
    effect = spm.mde(clusters=clusters, cluster_size=size, icc=0.2, r2=0.5, covariates=1)
    assert village_power(effect, clusters, size) == pytest.approx(0.8, abs=0.03)


def test_the_three_are_inverses():
    n, design = np.array([5, 37, 1000, 10**7]), {"r2": 0.3, "attrition": 0.1, "treated": 0.4}
    effects = spm.mde(n, **design)
    np.testing.assert_allclose(spm.power(-effects, n, **design), 0.8)
    np.testing.assert_array_equal(spm.sample_size(effects, **design), n)
    np.testing.assert_array_equal(spm.sample_size(effects * (1 - 1e-9), **design), n + 1)
    effect = spm.mde(clusters=40, cluster_size=9, icc=0.1)
    assert spm.sample_size(effect, cluster_size=9, icc=0.1) == 40
    assert spm.sample_size(effect, clusters=40, icc=0.1) == 9
    assert spm.power(effect, clusters=40, cluster_size=9, icc=0.1) == pytest.approx(0.8)


def test_arguments_broadcast_and_scalars_stay_plain():
    grid = spm.mde([[100], [400]], r2=[0, 0.2, 0.5])
    assert grid.shape == (2, 3)
    assert grid[1, 2] == spm.mde(400, r2=0.5)
    assert spm.sample_size([[0.2], [0.3]], cluster_size=10, icc=[0, 0.1, 0.2]).shape == (2, 3)
    assert [type(v) for v in (spm.mde(9), spm.power(1, 9), spm.sample_size(1))] == [
        float,
        float,
        int,
    ]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: spm.mde(), "Give n"),
        (lambda: spm.mde(-5), r"n must be in \(0, inf\)"),
        (lambda: spm.mde([100, np.nan]), "n must be in"),
        (lambda: spm.mde("many"), "n must hold"),
        (lambda: spm.mde(10, covariates=8), "degree of freedom"),
        (lambda: spm.mde(100, power=80), "power must be in.*percentage"),
        (lambda: spm.mde(100, power=0.01), "above alpha"),
        (lambda: spm.mde(100, r2=1), "r2 must be in"),
        (lambda: spm.mde(100, takeup=0.5), "Did you mean 'take_up'"),
        (lambda: spm.mde(clusters=10, cluster_size=5), "needs icc"),
        (lambda: spm.mde(100, icc=0.1), "exactly two"),
        (lambda: spm.mde(10, clusters=20, icc=0.1), "at least clusters"),
        (lambda: spm.mde([10, 20], r2=[0, 0.1, 0.2]), r"n \(2,\), r2 \(3,\)"),
        (lambda: spm.sample_size(0), "effect is zero"),
        (lambda: spm.sample_size(0.2, icc=0.1), "one of clusters and cluster_size"),
        (lambda: spm.sample_size(0.1, clusters=20, icc=0.2), "too few clusters"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
