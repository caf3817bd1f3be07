"""Bad input gets an error that names its cause, and odd names are only names."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import sparsemetrics as spm
from support.entries import assert_alike, every_entry, findings

ROW = np.arange(200) == 17


@every_entry()
@pytest.mark.parametrize(("value", "word"), [(np.nan, "missing"), (-np.inf, "infinite")])
def test_a_bad_value_is_located(estimator, value, word):
    data = estimator.data()
    # A formula drops or counts rows with missing values, which is tested with the formulas.
    by_formula = estimator.kind != "moments" and not estimator.takes_arrays
    value, word = (np.inf, "infinite") if by_formula else (value, word)
    for role in estimator.roles:
        spoilt = data.with_column(role, 0, np.where(ROW, value, data.column(role)))
        column = f"{role.lower()}0" if role in "XZ" else role
        stored = [replace(spoilt, X=sparse.csr_array(spoilt.X))] * estimator.takes_arrays
        for inputs in (spoilt, *stored):
            with pytest.raises(ValueError, match=f"{word} value.* in row 17") as error:
                estimator(inputs)
            assert column in str(error.value)


@every_entry()
def test_bad_weights_are_named(estimator):
    data = estimator.data()
    for bad in (-1, np.nan, np.inf):
        with pytest.raises(ValueError, match=r"(weights|'w').* row 17"):
            estimator(data, weights=np.where(ROW, bad, 1.5))
    with pytest.raises(ValueError, match=r"zero|no usable rows"):
        estimator(data, weights=np.zeros(200))


@every_entry(lambda entry: entry.takes_arrays)
def test_inputs_of_different_lengths_or_indexes_are_refused(estimator):
    data = estimator.data()
    with pytest.raises(ValueError, match="199"):
        estimator(replace(data, y=data.y[1:]))
    with pytest.raises(ValueError, match="199"):
        estimator(data, weights=np.full(199, 0.5))
    X = pd.DataFrame(data.X).add_prefix("x")
    with pytest.raises(ValueError, match="different indexes"):
        estimator(replace(data, X=X, y=pd.Series(data.y)[::-1]))
    with pytest.raises(ValueError, match="different indexes"):
        estimator(replace(data, X=X), weights=pd.Series(np.full(200, 0.5))[::-1])


@every_entry(lambda entry: entry.kind in ("ols", "iv", "table"))
def test_one_cluster_is_refused_and_a_few_get_a_warning(estimator):
    data = estimator.data()
    with pytest.raises(ValueError, match="only one cluster"):
        estimator(data, cluster=np.zeros(200))
    with pytest.warns(spm.SparsemetricsWarning, match="only 10 clusters"):
        result = estimator(data, cluster=np.arange(200) % 10)
    assert getattr(result, "dof", 9) == 9


@every_entry()
@pytest.mark.parametrize(
    ("values", "shown"),
    [
        ([f"{k},5" for k in range(200)], "0,5"),
        ([f"{k % 5}%" for k in range(200)], "0%"),
        (["."] + [str(k / 7) for k in range(199)], r"'\.'"),
        (["n/a"] + [str(k % 2) for k in range(199)], "n/a"),
        ([f"id-{k}" for k in range(200)], "id-0"),
        (pd.date_range("2020-01-01", periods=200), "2020-01-01"),
    ],
    ids=["comma", "percent", "dot", "n/a", "identifier", "date"],
)
def test_text_that_is_no_factor_is_shown(estimator, values, shown):
    with pytest.raises(ValueError, match=f"'odd'.*{shown}"):
        estimator.on_frame(estimator.frame(estimator.data()).assign(odd=values))


@every_entry()
def test_duplicate_names_are_refused(estimator):
    frame = estimator.frame(estimator.data())
    with pytest.raises(ValueError, match=r"(?s)(duplicate|unique).*x1"):
        estimator.on_frame(pd.concat([frame, frame.x1], axis=1))


@every_entry(lambda entry: entry.kind != "adapter")
def test_a_misspelt_name_gets_the_nearest(estimator):
    frame = estimator.frame(estimator.data())
    with pytest.raises(TypeError, match="Did you mean 'threads'"):
        estimator.on_frame(frame, thread=1)
    with pytest.raises(ValueError, match=r"no column 'y'\. Did you mean 'Y'"):
        estimator.on_frame(frame.rename(columns={"y": "Y"}))


NAMES = ["<b>", "a_b & c", "=1+1", "my var", "é.ñ", "a[1]", "50%", "exit()", "x`y", "a|b~c"]


@every_entry(lambda entry: "keep" not in entry.options)
def test_odd_names_come_back_as_typed_and_stay_text(estimator):
    data = estimator.data()
    result = estimator.on_frame(estimator.frame(data, NAMES))
    plain = {name: f"x{j}" for j, name in enumerate(NAMES)}
    assert_alike(findings(result).rename(plain), findings(estimator(data)))
    assert "<b>" not in result._repr_html_()


def predicts(entry):
    kinds = (spm.lasso, spm.ridge, spm.elastic_net, spm.best_subset, spm.stepwise)
    return entry.function in kinds or hasattr(entry.function, "predict")


@every_entry(predicts)
def test_predict_matches_columns_by_name(estimator):
    frame = estimator.frame(estimator.data())
    fit = estimator.on_frame(frame)
    expected = fit.predict(frame.drop(columns="y").to_numpy())
    np.testing.assert_allclose(fit.predict(frame.assign(more="a").iloc[:, ::-1]), expected)
    with pytest.raises(ValueError, match="no column 'x1'"):
        fit.predict(frame.drop(columns="x1"))
    with pytest.raises(ValueError, match="row 17, column 'x1'"):
        fit.predict(frame.assign(x1=frame.x1.mask(ROW)))
