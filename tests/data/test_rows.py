"""Missing values and weights decide which rows a formula uses."""

import numpy as np
import pytest

import sparsemetrics as spm
from support.selection import close, survey


def with_gaps(**rows):
    data = survey().assign(w=1.0 + np.arange(120) % 3, g=np.arange(120) % 30)
    return data.assign(**{c: data[c].mask(data.index.isin(r)) for c, r in rows.items()})


def test_rows_without_a_required_value_are_dropped_and_counted():
    data = with_gaps(y=[0, 1], region=[1, 2], w=[3], g=[4], a=[0, 5])
    options = {"weights": "w", "cluster": "g", "keep": "a"}
    counts = r"Dropped 6 rows of 120.*y \(2\), region \(2\), a \(2\), w \(1\), g \(1\)"
    with pytest.warns(spm.SparsemetricsWarning, match=counts) as caught:
        fit = spm.lasso("y ~ . | region", data, **options)
    assert caught[0].filename == __file__
    close(fit.coef, spm.lasso("y ~ . | region", data[6:], **options).coef)
    assert (fit.nobs, fit.notes[0]) == (114, str(caught[0].message))


def test_a_missing_candidate_asks_for_a_decision():
    data = with_gaps(a=[0, 1], sex=[1, 2])
    with pytest.raises(ValueError, match=r'a \(2\), sex \(2\).*lose 3 of 120.*missing="drop"'):
        spm.lasso("y ~ .", data)
    arrays = {"weights": data.w, "cluster": data.g.to_numpy()}
    with pytest.warns(spm.SparsemetricsWarning, match="Dropped 3 rows"):
        fit = spm.lasso("y ~ a + sex", data, spm.CV(data.g % 3), missing="drop", **arrays)
    close(
        fit.cv.mean, spm.lasso("y ~ a + sex", data[3:], spm.CV(data.g[3:] % 3), weights="w").cv.mean
    )


def test_indicators_fill_in_and_flag():
    data = with_gaps(a=range(9), region=range(5, 12))
    fit = spm.lasso("y ~ a + region", data, 0.01, missing="indicator", weights="w")
    filled = data.assign(
        a=data.a.fillna(np.average(data.a[9:], weights=data.w[9:])),
        region=data.region.fillna("zzz"),
        gap=data.a.isna(),
    )
    expected = spm.lasso("y ~ a + region + gap", filled, 0.01, weights="w")
    assert fit.coef.index[-2:].tolist() == ["region[(missing)]", "missing(a)"]
    close(fit.coef, expected.coef)
    close(fit.predict(data[:7]), expected.predict(filled[:7]))


def test_rows_of_zero_weight_reach_no_level_transform_or_check():
    data = with_gaps(a=[0], y=[1])
    data.loc[:9, ["w", "region", "age"]] = [0, "nowhere", 1000]
    formula = "y ~ a + region + poly(age, 2)"
    fit, expected = (spm.lasso(formula, d, "bic", weights="w") for d in (data, data[10:]))
    assert fit.coef.equals(expected.coef)
    assert fit.notes == []


def test_errors_count_the_rows_of_the_users_frame():
    data = with_gaps()
    data.loc[:4, "w"], data.loc[50, "b"] = 0, np.inf
    with pytest.raises(ValueError, match="infinite value in row 50, column 'b'"):
        spm.lasso("y ~ .", data, weights="w")
    data.loc[60, "w"] = -1
    with pytest.raises(ValueError, match="negative, but row 60"):
        spm.lasso("y ~ .", data, weights="w")
