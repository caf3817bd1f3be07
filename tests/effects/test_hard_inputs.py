"""Inputs that break established tools, and changes of the data that must change nothing."""

import numpy as np
import pytest

import sparsemetrics as spm
from sparsemetrics import SparsemetricsWarning
from support.effects import CONTROLS, INSTRUMENTS, close, frame, market, panel, same


def on_arrays(**options):
    if "select" in options:
        return lambda X, y, d, Z, **more: spm.lasso_iv(X, y, d=d, Z=Z, **options, **more)
    return lambda X, y, d, Z, **more: spm.double_selection(X, y, d=d, **options, **more)


CALLS = {
    "ols": lambda *data, **more: spm.ols(f"y ~ d + {CONTROLS}", frame(*data), targets="d", **more),
    **{name: on_arrays(selection=name) for name in ("double", "partial")},
    "crossfit": on_arrays(selection="crossfit", repeats=2),
    "lasso residuals": on_arrays(selection="partial", post=False),
    "bic": on_arrays(penalty="bic"),
    **{name: on_arrays(select=name) for name in ("instruments", "controls", "both")},
    "three lassos": on_arrays(select="both", selection="partial"),
    **{m: on_arrays(select="none", method=m) for m in ("2sls", "liml", "fuller", "gmm", "ujive")},
}
every_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


def alike(found, expected, rtol=1e-8):
    """In everything that has no units."""
    assert found.selected_controls == expected.selected_controls
    assert found.selected_instruments == expected.selected_instruments
    close(found.tstat, expected.tstat, rtol)
    if isinstance(found, spm.IVEffect):
        close(found.first_stage, expected.first_stage, rtol)
        close(np.log(found.weak_iv_pvalue()), np.log(expected.weak_iv_pvalue()), rtol)
        if expected.sargan is not None:
            close([found.sargan, found.hansen_j], [expected.sargan, expected.hansen_j], 100 * rtol)


def changed(data, which, change):
    data = [part.copy() for part in data]
    column = data[which].reshape(len(data[which]), -1)[:, 0]
    column[:] = change(column)
    return data


@every_call
@pytest.mark.parametrize("scale", [1e-8, 1e8])
def test_units(call, scale):
    data = market()
    expected = call(*data)
    for which, unit in enumerate([1, scale, 1 / scale, 1]):
        found = call(*changed(data, which, lambda x: x * scale))
        alike(found, expected)
        if isinstance(found, spm.IVEffect):
            close(np.ravel(found.weak_iv_set()), np.ravel(expected.weak_iv_set()) * unit, 1e-7)


def test_redundant_regressors_get_exactly_zero():
    data = panel().assign(copy=lambda t: t.x0, total=lambda t: t.x0 + t.x1, f=lambda t: t.f1 * 0.1)
    found = spm.ols("y ~ x0 + copy + x1 + total + f + d | f1", data)
    expected = spm.ols("y ~ x0 + x1 + d | f1", data)
    assert found.coef[["copy", "total", "f"]].tolist() == [0, 0, 0]
    close(found.se[expected.se.index], expected.se)
    close(found.romano_wolf().dropna(), expected.romano_wolf())
    assert "copy (collinear with x0), total (collinear with x0, x1), f (absorbed" in found.notes[0]
    assert "copy" in found.summary()


@pytest.mark.parametrize("tail", ["", " | d ~ z0 + z1"])
def test_a_redundant_regressor_leaves_the_intercept_alone(tail):
    data, estimator = panel().assign(copy=lambda t: t.x0), spm.iv if tail else spm.ols
    expected = estimator(f"y ~ x0{tail}", data).coef
    close(estimator(f"y ~ x0 + copy{tail}", data).coef[expected.index], expected)


@every_call
@pytest.mark.parametrize("slope", [0, 2])
def test_a_constant_outcome_or_a_perfect_fit(call, slope):
    X, _, d, Z = market()
    result = call(X, 5 + slope * d, d, Z)
    if call not in (CALLS["three lassos"], CALLS["crossfit"]) or not slope:
        close([*result.coef, *result.se], [slope, 0], 0, 1e-9)
        assert result.se.tolist() == [0]
        assert any(("exactly" if slope else "constant") in note for note in result.notes)
    assert result.outcome in result.summary()


def test_one_candidate_and_more_candidates_than_rows():
    X, y, d, Z = market()
    assert spm.double_selection(X[:, 0], y, d=d).selected_controls == ["x0"]
    wide = np.column_stack([X, np.random.default_rng(1).normal(size=(500, 900))])
    assert spm.lasso_iv(wide, y, d=d, Z=Z, select="both").selected_controls == ["x0", "x1", "x2"]
    with pytest.raises(ValueError, match="too few rows"):
        spm.lasso_iv(wide, y, d=d, Z=Z, select="none")


@pytest.mark.parametrize("select", ["instruments", "both"])
@pytest.mark.parametrize("selection", ["double", "partial", "crossfit"])
def test_irrelevant_instruments_give_no_estimate(select, selection):
    X, y, d, Z = market(strength=0)
    with pytest.warns(SparsemetricsWarning, match="No instrument was selected"):
        result = spm.lasso_iv(X, y, d=d, Z=Z, select=select, selection=selection)
    assert not result.identified
    assert result.tidy().iloc[:, 1:].isna().all(axis=None)
    assert 1 in result.weak_iv_set()
    assert "sup-score set" in result.summary()


@pytest.mark.parametrize("method", ["2sls", "liml", "fuller", "gmm", "ujive"])
def test_a_duplicate_instrument_changes_nothing(method):
    data = panel().assign(again=lambda t: 3 * t.z0)
    found = spm.iv("y ~ x0 | d ~ z0 + again + z1", data, method=method)
    alike(found, spm.iv("y ~ x0 | d ~ z0 + z1", data, method=method))
    assert "again (collinear with z0)" in found.notes[0]


@pytest.mark.parametrize("selection", ["double", "partial", "crossfit"])
@pytest.mark.parametrize(
    ("formula", "named"),
    [
        ("y ~ x0 | d ~ triple", "triple"),
        ("y ~ lasso(x0 + x1) | d ~ triple", "triple"),
        ("y ~ x0 + lasso(x1 + x2) | d ~ triple", "triple"),
        ("y ~ x0 + twin | d ~ z0", "twin"),
        ("y ~ x0 | d ~ z0 + twin", "twin"),
        ("y ~ x0 | d ~ lasso(z0 + twin)", "twin"),
        ("y ~ lasso(x0 + twin) | d ~ z0", "twin"),
        ("y ~ lasso(x0 + twin) | d ~ lasso(z0 + z1)", "twin"),
        ("y ~ lasso(x0 + x1) | d ~ z0 + twin", "twin"),
        ("y ~ twin + lasso(x0 + x1) | d ~ lasso(z0 + z1)", "twin"),
        ("y ~ d + lasso(x0 + twin)", "twin"),
        ("y ~ d + twin + lasso(x0 + x1)", "twin"),
        ("y ~ d + lasso(twin + x0) | f1", "twin"),
        ("y ~ d | d ~ z0", "'d'"),
        ("y ~ x0 | d ~ z0 + d", "'d'"),
        ("y ~ x0 | d + d2 ~ z0", "2 endogenous regressors"),
        ("y ~ level + lasso(x0 + x1) | f1", "level.*absorbed"),
        ("y ~ lasso(x0 + x1) | f1 | d ~ level", "level.*absorbed"),
    ],
)
def test_an_unidentified_model_names_its_cause(formula, named, selection):
    data = panel().assign(triple=lambda t: 3 * t.x0, twin=lambda t: 2 * t.d + 1)
    estimator = spm.iv if formula.count("~") == 2 else spm.ols
    with pytest.raises(ValueError, match=named):
        estimator(formula, data.assign(level=data.f1 * 0.1), selection=selection, targets=[0])


@pytest.mark.parametrize("selection", ["double", "partial", "crossfit"])
@pytest.mark.parametrize("post", [True, False])
def test_shrinkage_does_not_hide_a_treatment_among_the_candidates(selection, post):
    X, y, d, _ = market()
    with pytest.raises(ValueError, match=r"collinear with .*x10"):
        spm.double_selection(np.c_[X, d], y, d=d, penalty=0.1, selection=selection, post=post)


def test_a_target_typed_inside_lasso_is_refused_but_an_implied_one_is_no_candidate():
    with pytest.raises(ValueError, match="'d' is both a target"):
        spm.ols("y ~ d + lasso(x0 + d)", panel())
    same(spm.ols("y ~ d + lasso(x0*d)", panel()), spm.ols("y ~ d + lasso(x0 + x0:d)", panel()))


def test_two_regressors_with_one_first_stage_are_weak():
    X, y, d, Z = market()
    data = frame(X, y, d, Z).assign(e=d + np.random.default_rng(1).normal(size=500))
    result = spm.iv("y ~ x0 + x1 | d + e ~ z0 + z1", data)
    assert (result.first_stage.f > 100).all()
    assert result.weak
    assert "Weak instruments" in result.summary()


@pytest.mark.parametrize("tail", ["", " | d2 ~ z0 + z2"])
def test_weights_effects_clusters_and_gaps_equal_dummies_on_repeated_rows(tail):
    data = panel().assign(w=lambda t: t.index % 4)
    data.loc[::13, "x0"] = np.nan
    estimator = spm.iv if tail else spm.ols
    with pytest.warns(SparsemetricsWarning, match=r"x0 \(23\)"):
        found = estimator(f"y ~ d + x0 | f1 + f2{tail}", data, weights="w", cluster="g")
    repeated = data.loc[data.index.repeat(data.w)].dropna()
    expected = estimator(f"y ~ d + x0 + C(f1) + C(f2){tail}", repeated)
    close(found.coef, expected.coef[found.coef.index])


def test_missing_candidates():
    data, formula = panel(), f"y ~ d + lasso({CONTROLS})"
    data.loc[::10, "x0"] = np.nan
    with pytest.raises(ValueError, match=r'40 of 400.*missing="drop"'):
        spm.ols(formula, data)
    with pytest.warns(SparsemetricsWarning, match="40 rows"):
        same(spm.ols(formula, data, missing="drop"), spm.ols(formula, data.dropna()))
    filled = data.assign(x0=data.x0.fillna(data.x0.mean()), gap=data.x0.isna())
    expected = spm.ols(f"y ~ d + lasso({CONTROLS} + gap)", filled)
    same(spm.ols(formula, data, missing="indicator"), expected)


def test_frames_of_every_kind():
    import polars as pl

    data = panel().assign(f1=lambda t: "s" + t.f1.astype(str))
    formula = f"y ~ lasso({CONTROLS} + C(f2)) | f1 | d ~ lasso({INSTRUMENTS})"
    expected = spm.iv(formula, data, cluster="g")
    arrow, categories = data.convert_dtypes(dtype_backend="pyarrow"), {"f1": "category"}
    for other in (data.convert_dtypes(), arrow, data.astype(categories), pl.from_pandas(data)):
        same(spm.iv(formula, other, cluster="g"), expected)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ dd", {}, "Did you mean 'd"),
        ("y ~ d", {"clusters": "g"}, "Did you mean 'cluster'"),
        ("y ~ d", {"vcov": "HC4"}, "vcov must be"),
        ("y ~ d", {"vcov": "CRV1"}, "needs cluster"),
        ("y ~ d", {"vcov": "HC1", "cluster": "g"}, "ignores cluster"),
        ("y ~ d", {"vcov": "bekker"}, "liml"),
        ("y ~ d", {"selection": "dubble"}, "Did you mean 'double'"),
        ("y ~ d + lasso(x0)", {"targets": "x0"}, "inside lasso"),
        ("y ~ d + lasso(x0)", {"penalty": {"e": 1}}, "no lasso of its own"),
        ("y ~ lasso(x0)", {}, "no target"),
        ("y ~ 1 | d ~ z0", {}, "Use iv"),
    ],
)
def test_mistakes_are_explained(formula, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        spm.ols(formula, panel(), **options)


def test_one_cluster_in_each_arm_gives_no_standard_error():
    data = panel().assign(arm=lambda t: t.g % 2)
    with pytest.warns(SparsemetricsWarning, match="only 2 clusters"):
        results = [
            spm.ols("y ~ arm", data, cluster="arm"),
            spm.iv("y ~ 1 | d ~ arm", data, cluster="arm"),
        ]
    for result in results:
        assert result.se.isna().all()
        assert "undefined" in result.summary()
    assert results[1].weak
