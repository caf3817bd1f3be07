"""Angrist and Krueger's 329,509 men."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

import sparsemetrics as spm
from sparsemetrics.data.factor import Factor
from sparsemetrics.data.sample import from_arrays
from sparsemetrics.effects.pipeline import Options, Pipeline
from support import shared
from support.effects import close

COLUMNS = {
    "1": "lwage ~ educ",
    "2": "lwage ~ educ | yob + sob",
    "3": "lwage ~ 1 | educ ~ first",
    "4": "lwage ~ 1 | educ ~ early",
    "5": "lwage ~ 1 | yob + sob | educ ~ first",
    "6": "lwage ~ 1 | yob + sob | educ ~ C(qob)",
    "7": "lwage ~ 1 | yob + sob | educ ~ C(qob):C(yob)",
    "8": "lwage ~ age + I(age**2) | yob + sob | educ ~ C(qob):C(yob)",
}
INSTRUMENTS = {
    "3": "C(qob)",
    "180": "C(qob)*C(yob) + C(qob)*C(sob)",
    "1530": "C(qob)*C(yob)*C(sob)",
}


@pytest.fixture
def ak():
    return shared.data("ak91.csv.gz")


def many(ak, count, **options):
    return spm.iv(f"lwage ~ 1 | yob^sob | educ ~ {INSTRUMENTS[count]}", ak, **options)


@shared.entries("ak91.json")
def test_table_of_returns_to_schooling(entry, ak):
    ak["first"], ak["early"] = ak.qob == 1, ak.qob <= 2
    formula, expected = COLUMNS[entry["id"][-1]], entry["results"]
    estimator = spm.iv if formula.count("~") == 2 else spm.ols
    kinds = {"se_hc1": {}, "se_classical": {"vcov": "iid"}, "se_cluster": {"cluster": "sob"}}
    for key, options in kinds.items():
        result = estimator(formula, ak, **options)
        close([result.coef["educ"], result.se["educ"]], [expected["estimate"], expected[key]], 1e-7)
        assert result.dof == (50 if key == "se_cluster" else len(ak) - expected["k"])


@shared.entries("ak91_lasso.json", lambda entry: "2sls" in entry["id"])
def test_many_instruments(entry, ak):
    result, expected = many(ak, entry["id"].split("_")[-1]), entry["results"]
    close([*result.coef, *result.se], [expected["estimate"], expected["se_hc1"]], 1e-7)
    assert result.sargan.dof == expected["rank"] - 1


@shared.entries("ak91_lasso.json", lambda entry: "plugin" in entry["id"])
def test_selected_instruments(entry, ak):
    rule, expected = spm.Plugin(guard="no_guard" not in entry["id"]), entry["results"]
    if "all_levels" in entry["id"]:
        formula = "lwage ~ 1 | yob^sob | educ ~ lasso(C(qob)*C(yob)*C(sob))"
        result = spm.iv(formula, ak, penalty=rule)
        assert result.selected_instruments == ["C(qob)[1]", "C(qob)[4]"]
    else:
        # A formula keeps every level of a candidate, and the array calls absorb no effects.
        q, year, state = (np.unique(ak[c], return_inverse=True)[1] for c in ("qob", "yob", "sob"))

        def dummies(*parts):
            rows = np.flatnonzero(np.all([codes > 0 for codes in parts], axis=0))
            shape = [codes.max() for codes in parts]
            columns = np.ravel_multi_index([codes[rows] - 1 for codes in parts], shape)
            return sparse.csc_array((np.ones(len(rows)), (rows, columns)), (len(q), np.prod(shape)))

        parts = [(q,), (q, year), (q, state), (q, year, state)]
        Z = sparse.hstack([dummies(*part) for part in parts])
        columns = {"outcomes": ("y", ak.lwage), "endogenous": ("d", ak.educ)}
        sample = from_arrays(columns | {"instrument_candidates": ("Z", Z)}, None, None)
        sample = replace(sample, effects=(Factor.of("cell", year * 51 + state),))
        (result,) = Pipeline(sample, Options(penalty=rule), ["lwage"]).results()
        assert (Z.shape[1], result.selected_instruments) == (1530, ["z2"])
    close([*result.coef, *result.se], [expected["estimate"], expected["se_hc1"]], 1e-7)


def test_summary_of_the_main_call(ak):
    text = spm.iv("lwage ~ 1 | yob^sob | educ ~ lasso(C(qob)*C(yob)*C(sob))", ak).summary()
    for phrase in ("0.09572", "0.02087", "329,509", "effective F", "optimistic", "Hansen J"):
        assert phrase in text


@pytest.mark.parametrize(
    ("count", "estimate", "bekker"), [("180", 0.1063, 0.0143), ("1530", 0.1021, 0.0424)]
)
def test_liml_reports_bekkers_error(ak, count, estimate, bekker):
    result = many(ak, count, method="liml", vcov="bekker")
    close([*result.coef, *result.se], [estimate, bekker], 0, 5e-5)


@pytest.mark.parametrize(("count", "estimate"), [("3", 0.109), ("180", 0.109)])
def test_ujive(ak, count, estimate):
    close(many(ak, count, method="ujive").coef, [estimate], 0, 5e-4)


def test_ujive_on_saturated_cells_uses_leave_one_out_means(ak):
    # Dropping the 12 lone rows only afterwards would tie the estimate to the units of wages.
    kept = ak[ak.groupby(["qob", "yob", "sob"]).educ.transform("size") > 1]

    def others_mean(cells):
        groups = kept.groupby(cells).educ
        return (groups.transform("sum") - kept.educ) / (groups.transform("size") - 1)

    v = others_mean(["qob", "yob", "sob"]) - others_mean(["yob", "sob"])
    close(many(ak, "1530", method="ujive").coef, v @ kept.lwage / (v @ kept.educ), 1e-7)


def test_thousands_of_dummies_stay_sparse(ak):
    tracemalloc.start()
    many(ak, "1530", method="liml").summary()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(ak) * 1530 * 8 / 10


def test_unpenalised_dummies_select_as_absorbed_effects_do():
    formula = "lwage ~ C(yob)*C(sob) | educ ~ lasso(C(qob)*C(yob)*C(sob))"
    result = spm.iv(formula, shared.data("ak91.csv.gz"), targets="educ")
    assert result.selected_instruments == ["C(qob)[1]", "C(qob)[4]"]
    assert result.coef["educ"] == pytest.approx(0.0957203145786367, rel=1e-7)
