"""What columns a formula makes, and which it refuses."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import sparsemetrics as spm
from sparsemetrics.data.formula import parse
from sparsemetrics.data.model import Model, Reading
from support.selection import close, dummies, frame, least_squares, problem, survey

REGIONS = ["region[east]", "region[north]", "region[west]"]


def design(formula, data, **reading):
    return Model(formula, data, Reading(**reading), selecting=set()).for_selection()[0].candidates


def test_the_parts_of_a_formula():
    formula = parse("y + v ~ a + lasso(.) | g^h + k | d ~ lasso(z)", (*"yvabcghkdzw",), ("w",))
    regressors = [(t.names, t.candidate) for t in formula.regressors]
    assert regressors == [(("a",), False), (("b", "c"), True)]
    parts = formula.outcomes, formula.effects, formula.endogenous, formula.instruments
    names = [[name for term in part for name in term.names] for part in parts]
    assert names == [["y", "v"], ["g:h", "k"], ["d"], ["z"]]


@pytest.mark.parametrize(
    ("formula", "names"),
    [
        ("y ~ a*b", ["a", "b", "a:b"]),
        ("y ~ . - sex - flag", ["a", "b", "age", *REGIONS]),
        ("y ~ lasso(.) - sex - flag | region", ["a", "b", "age"]),
        ("y ~ log(age) + . | region^sex", ["log(age)", "a", "b", "flag"]),
        ("y ~ . - a:b - sex - region", ["a", "b", "age", "flag"]),
        ("y ~ (. - sex - region - flag):a", ["b:a", "age:a"]),
        ("y ~ (. - sex - region - flag - age)**2", ["a", "b", "a:b"]),
        ("y ~ sex - 1", ["sex[f]", "sex[m]"]),
        ("y ~ a:sex", ["a:sex[f]", "a:sex[m]"]),
        ("y ~ region + lasso(a)", ["region[T.north]", "region[T.west]", "a"]),
        ("y ~ (a + b + age)**2", ["a", "b", "age", "a:b", "a:age", "b:age"]),
        ("y ~ poly(a, 2)", ["poly(a, 2)[1]", "poly(a, 2)[2]"]),
    ],
)
def test_the_columns_of_a_formula(formula, names):
    assert list(design(formula, survey()).names) == names


def test_interactions_hold_the_products():
    data = survey()
    expected = dummies((data.region + data.sex).to_numpy(str)) * data[["a"]].to_numpy()
    np.testing.assert_array_equal(design("y ~ region:sex:a", data).dense(), expected)


@pytest.mark.parametrize(
    "terms",
    [
        "region*sex",
        "region:sex",
        "a:region",
        "a*region + sex",
        "C(region, Sum)*sex",
        "C(region, Treatment('west')) + bs(age, df=4)",
    ],
)
@pytest.mark.parametrize("rule", [100, spm.Plugin(c=100)])
def test_unpenalised_terms_span_what_formulaic_spans(terms, rule):
    import formulaic

    data = survey()
    X = formulaic.model_matrix(terms, data).to_numpy(dtype=float)
    expected = least_squares(X, data.y.to_numpy())
    fit = spm.lasso(f"y ~ {terms} + lasso(b)", data, rule)
    close(fit.predict(data), expected[0] + X @ expected[1:])


def test_keep_takes_terms_and_lasso_marks_candidates():
    data = survey()
    kept = spm.lasso("y ~ a + b + region", data, 0.3, keep=["b", "region"])
    marked = spm.lasso("y ~ b + region + lasso(a)", data, 0.3)
    close(kept.coef, marked.coef[kept.coef.index])


def test_many_dummies_stay_sparse():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.integers(0, 40, (20_000, 3)), columns=["y", "g", "h"])
    block = design("y ~ C(g)*C(h)", data)
    assert sparse.issparse(block.values)
    assert (block.width, block.values.nnz) == (1680, 60_000)


def test_small_integers_do_not_overflow():
    data = survey().astype({"age": "int8"})
    block = design("y ~ I(age**2) + age:I(age)", data)
    np.testing.assert_array_equal(block.dense().T, [data.age.astype(float) ** 2] * 2)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ regoin", "Did you mean 'region'"),
        ("y ~ . - regoin", "Did you mean 'region'"),
        ("y ~ lasso(.) - regoin", "Did you mean 'region'"),
        ("y ~ log(agee)", "Did you mean 'age'"),
        ("y ~ a | regoin", "Did you mean 'region'"),
        ("a + b", "must read"),
        ("y ~ ", "is empty"),
        ("y ~ (a", "do not match"),
        ("y ~ a^2", "fixed effects only"),
        ("y ~ a:lasso(b)", "term of its own"),
        ("y ~ y + a", "both an outcome and a regressor"),
        ("y ~ 1", "no columns"),
        ("y + a ~ b", "one outcome"),
        ("sex ~ a", "must hold numbers"),
        ("y ~ a | b ~ age", r"Use iv\(\)"),
        ("y ~ log(a)", r"row \d+, column 'log\(a\)'"),
        ("y ~ nothing(a)", "Cannot evaluate"),
        ("y ~ a | poly(age, 2)", "cannot be a factor"),
    ],
)
def test_bad_formulas_are_explained(formula, message):
    with pytest.raises(ValueError, match=message):
        spm.lasso(formula, survey())


def test_what_would_not_fit_in_memory_is_refused_with_its_size():
    with pytest.raises(ValueError, match=r"[\d,]+ terms, past the limit"):
        spm.lasso("y ~ .**4", frame(*problem(p=200)))
    data = frame(*problem(n=80_000, p=3))
    with pytest.raises(ValueError, match=r"would take [\d,.]+ GB"):
        spm.lasso("y ~ poly(x0, 25):poly(x1, 25):poly(x2, 25)", data)
