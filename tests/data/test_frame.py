"""Frames as users have them."""

import io
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import sparsemetrics as spm
from support.files import SAVED
from support.selection import close, frame, problem, survey

FORMS = {
    "nullable": lambda d: d.convert_dtypes(),
    "arrow dtypes": lambda d: d.convert_dtypes(dtype_backend="pyarrow"),
    "categorical": lambda d: d.astype({"sex": "category", "region": "category"}),
    "unused level": lambda d: d.astype({"sex": pd.CategoricalDtype(["f", "x", "m"])}),
    "object": lambda d: d.astype(object),
    "padded": lambda d: d.assign(sex=d.sex + np.where(d.flag, " ", "")),
    "repeated index": lambda d: d.set_axis(np.arange(len(d)) % 7),
    "dict": lambda d: d.to_dict("list"),
    "polars": pl.from_pandas,
    "polars categorical": lambda d: pl.from_pandas(d).cast(
        {"sex": pl.Enum(["f", "m"]), "region": pl.Categorical}
    ),
    "polars lazy": lambda d: pl.from_pandas(d).lazy(),
    "arrow": pa.Table.from_pandas,
    "arrow dictionary": lambda d: pa.Table.from_pandas(d.astype({"region": "category"})),
    **SAVED,
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("formula", ["y ~ .", "y ~ a*sex + log(age) + C(flag) | region"])
@pytest.mark.parametrize("form", FORMS)
def test_the_kind_of_frame_changes_nothing(form, formula, gaps):
    data = survey()
    if gaps:
        data.loc[3, "a"], data.loc[5, "sex"] = np.nan, None
    expected = spm.lasso(formula, data, 0.02, missing="indicator")
    converted = FORMS[form](data)
    fit = spm.lasso(formula, converted, 0.02, missing="indicator")
    close(fit.coef, expected.coef)
    close(fit.predict(converted), expected.predict(data))


@pytest.mark.parametrize("convert", [lambda d: d, pl.from_pandas], ids=["pandas", "polars"])
def test_long_frames_with_gaps_factors_and_zero_weights(convert, monkeypatch):
    data = survey(n=10_000).assign(w=lambda d: d.age % 3)
    data.loc[::7, "a"], data.loc[::11, "y"] = np.nan, np.nan

    def results():
        options = {"weights": "w", "missing": "indicator"}
        with pytest.warns(spm.SparsemetricsWarning, match="Dropped"):
            fit = spm.lasso("y ~ . + log(age)", convert(data), 0.01, **options)
        with pytest.warns(spm.SparsemetricsWarning, match="Dropped"):
            effect = spm.ols("y ~ b + sex + lasso(.) | region", convert(data), **options)
        return [*fit.predict(convert(data)), *effect.coef, *effect.se]

    in_place = results()
    for module in ("block", "frame"):
        monkeypatch.setattr(f"sparsemetrics.data.{module}.LONG", 10**9)
    close(in_place, results())


def test_a_frame_as_x_is_read_like_a_dot():
    data = survey()
    fit = spm.lasso(data.drop(columns="y"), data.y, "bic")
    assert fit.coef.equals(spm.lasso("y ~ .", data, "bic").coef)
    assert fit.coef.index[4:].tolist() == ["sex[T.m]"] + [
        f"region[{r}]" for r in sorted({*data.region})
    ]


NAMES = ["my var", "é.ñ", "a[1]", "50%", "1/0", "exit()", "0", "1", "a:b", "x`y", "C", "a|b~c", ""]


@pytest.mark.parametrize("formula", ["y ~ .", "y ~ lasso(.)", "y ~ . - z"])
def test_names_come_back_as_typed(formula):
    X, y = problem(p=len(NAMES))
    data = pd.DataFrame(X, columns=NAMES).assign(y=y, **({"z": 1} if "z" in formula else {}))
    fit = spm.lasso(formula, data, 0.01)
    assert fit.coef.index.tolist() == NAMES
    close(fit.predict(data), spm.lasso(X, y, 0.01).predict(X))


def test_odd_names_are_quoted_in_backticks():
    X, y = problem(p=4)
    data = pd.DataFrame(X, columns=["my var", "a|b~c", 1, 0]).assign(**{"test score": y})
    fit = spm.lasso("`test score` ~ `my var` + I(`a|b~c` * 2) + `1` + I(`0`)", data, 0)
    close(fit.coef * [1, 2, 1, 1], spm.lasso(X, y, 0).coef)
    assert fit.coef.index[[0, 2]].tolist() == ["my var", "1"]


def test_markup_in_names_is_shown_as_text():
    X, y = problem(p=3)
    html = spm.lasso(pd.DataFrame(X, columns=["<b>", "a_b & c", "=1+1"]), y, 0.1)._repr_html_()
    assert "&lt;b&gt;" in html
    assert "a_b &amp; c" in html


@pytest.mark.parametrize("convert", [lambda d: d, pl.from_pandas], ids=["pandas", "polars"])
@pytest.mark.parametrize(
    ("values", "shown"),
    [
        ([f"{k},5" for k in range(120)], "0,5"),
        ([f"{k % 5}%" for k in range(120)], "0%"),
        (["."] + [str(k / 7) for k in range(119)], r"'\.'"),
        (["n/a"] + [str(k % 2) for k in range(119)], "n/a"),
        ([f"id-{k}" for k in range(120)], "identifier"),
        (pd.date_range("2020-01-01", periods=120), "dates.*2020-01-01"),
        (["01/02/2020", "02/02/2020"] * 60, "dates.*01/02/2020"),
    ],
)
def test_what_is_not_a_factor_makes_no_dummies(values, shown, convert):
    data = convert(survey().assign(odd=values))
    with pytest.raises(ValueError, match=f"'odd'.*{shown}"):
        spm.lasso("y ~ .", data, 0.1)
    assert len(spm.lasso("y ~ a + C(odd)", data, 0.1).coef) > 1


def test_a_misread_file_is_explained():
    text = survey().to_csv(index=False)
    with pytest.raises(ValueError, match=r"no column 'y'.*'a;b;.*wrong separator"):
        spm.lasso("y ~ .", pd.read_csv(io.StringIO(text.replace(",", ";"))))
    with pytest.raises(ValueError, match="empty: Unnamed: 7"):
        spm.lasso("y ~ .", pd.read_csv(io.StringIO(",\n".join(text.splitlines()))))


def test_both_encodings_of_an_accent_are_one_level():
    data = survey().assign(town=["Lom\u00e9", "Lome\u0301", "Accra"] * 40)
    assert spm.lasso("y ~ town", data, 0.1).coef.index.tolist() == ["town[T.Lom\u00e9]"]


def test_duplicate_names_are_refused():
    data = survey()
    with pytest.raises(ValueError, match="duplicate column names: a"):
        spm.lasso("y ~ .", pd.concat([data, data.a], axis=1))


def test_predict_matches_columns_by_name():
    data = survey()
    fit = pickle.loads(pickle.dumps(spm.lasso("y ~ poly(age, 2) + a*region + sex", data, 0.01)))
    expected = fit.predict(data)
    close(fit.predict(data[data.columns[::-1]].assign(extra="x").drop(columns="y")), expected)
    close(fit.predict(data[7:8]), expected[7:8])
    X, y = problem()
    fit = spm.lasso(frame(X), y, 0.1)
    close(fit.predict(frame(X).iloc[:, ::-1]), fit.predict(X))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.drop(columns="a"), "no column 'a'"),
        (lambda d: d.assign(region="south"), "region has the level 'south'"),
        (lambda d: d.assign(flag=7), "flag has the level 7"),
        (lambda d: d.assign(a=d.sex), "a held numbers in the fit"),
        (lambda d: d.assign(a=np.nan), "missing value.*column 'a'"),
        (lambda d: d.assign(region=None), "'region' has a missing value"),
        (lambda d: np.ones((3, 4)), "needs a data frame"),
    ],
)
def test_predict_names_what_is_wrong(change, message):
    data = survey()
    fit = spm.lasso("y ~ a + region | flag", data, 0.01)
    expected = fit.predict(data)
    with pytest.raises((ValueError, TypeError), match=message):
        fit.predict(change(data))
    np.testing.assert_array_equal(fit.predict(data), expected)


@pytest.mark.parametrize("rows", [30, 4000])
@pytest.mark.parametrize("seed", range(12))
def test_any_arrangement_of_pandas_blocks_reads_as_its_matrix(seed, rows):
    rng = np.random.default_rng(seed)
    X, y = problem(seed, rows, 14)
    data = pd.DataFrame(X.copy(rng.choice(["C", "F"])), copy=False).add_prefix("v")
    for name in rng.choice(data.columns, seed % 4, replace=False):
        data[name] = (10 * data[name]).astype(rng.choice(["int16", "float32", "float64"]))
    data = data.copy() if seed % 3 == 0 else data
    data = data.iloc[:, rng.permutation(14)[:11]] if seed % 2 else data.iloc[:, 2:]
    expected = spm.ridge(data.to_numpy(float), y, 0.1)
    wider = data.assign(y=y, note="a").iloc[:, ::-1]
    for fit in (spm.ridge(data, y, 0.1), spm.ridge("y ~ .", data.assign(y=y), 0.1)):
        close(fit.slopes, expected.slopes)
        close(fit.predict(wider), expected.predict(data.to_numpy(float)))


def test_a_wide_polars_frame_shows_its_other_types():
    X, y = problem(0, 30, 2100)
    data = frame(X, y).assign(group=list("ab") * 15, flag=y > 1, gap=[None, *range(29)])
    fits = [spm.lasso("y ~ .", d, 0.05, missing="indicator") for d in (data, pl.from_pandas(data))]
    pd.testing.assert_series_equal(fits[0].coef, fits[1].coef)
    dated = pl.from_pandas(frame(X).assign(day=pd.date_range("2020-01-01", periods=30)))
    with pytest.raises(ValueError, match="'day' holds dates"):
        spm.lasso(dated, y, 0.05)


@pytest.mark.parametrize(
    "selector", [spm.lasso, spm.lasso_path, spm.best_subset, spm.stepwise, spm.stability_selection]
)
def test_gaps_in_numeric_candidates_are_counted_among_the_weighted_rows(selector):
    data = frame(*problem(), w=np.arange(100) % 5)
    data.iloc[[0, 1, 2], 3] = np.nan
    with pytest.raises(ValueError, match=r"missing values: x3 \(2\)\..* lose 2 of 80 rows"):
        selector("y ~ .", data, weights="w")
