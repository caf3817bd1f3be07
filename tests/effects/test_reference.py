"""Classical estimators against stored output of fixest, ivreg, linearmodels and others."""

import numpy as np
import pytest

import sparsemetrics as spm
from support import shared
from support.effects import close

SUMS = " + ".join(f"sum_{kind}big_{j}" for kind in ("oth", "riv") for j in range(1, 6))
MODELS = {
    "emerge_ols_fixed": "literacy ~ expressive + male + haz + mom_educ | strata + enumerator",
    "emerge": "literacy ~ expressive + male + haz + mom_educ",
    "ajr_weak": "GDP ~ Latitude + Africa + Asia + Namer + Samer | Exprop ~ logMort",
    "ajr": "GDP ~ Latitude | Exprop ~ logMort",
    "blp": f"y ~ hpwt + air + mpd + space | price ~ {SUMS}",
    "ak91": "lwage ~ C(yob) | educ ~ C(qob):C(yob)",
}


def fit(entry, clustered=False, **options):
    formula = next(text for key, text in MODELS.items() if entry["id"].startswith(key))
    data = shared.data(entry["data"])
    if clustered:
        options["cluster"] = "firmid" if "firmid" in data else "strata"
    if formula.count("~") == 1:
        return spm.ols(formula, data, targets="expressive", **options)
    return spm.iv(formula, data, **options)


def options_for(key):
    kind = key.removeprefix("se_")
    if kind.startswith("cluster"):
        return {"clustered": True, "small_sample": kind == "cluster"}
    return {"vcov": kind}


def ending(suffix):
    return shared.entries("iv.json", lambda entry: entry["id"].endswith(suffix))


@shared.entries("regression.json")
def test_standard_errors(entry):
    expected = entry["results"]
    for key in (key for key in expected if key.startswith("se_")):
        result = fit(entry, **options_for(key))
        close([result.coef.iloc[0], result.se.iloc[0]], [expected["estimate"], expected[key]], 1e-8)
    if "p_cluster" in expected:
        close(fit(entry, clustered=True).pvalue, expected["p_cluster"], 1e-8)


@shared.entries("regression.json", lambda entry: "2sls" in entry["id"])
def test_classical_diagnostics(entry):
    result, expected = fit(entry, vcov="iid"), entry["results"]
    close(result.first_stage["f"], expected["first_stage_f"], 1e-8)
    close(result.wu_hausman.statistic, expected["wu_hausman_f"], 1e-8)
    if expected["sargan"] is None:
        assert result.sargan is None
    else:
        close(result.sargan.statistic, expected["sargan"], 1e-8)


@ending("kclass")
@pytest.mark.parametrize(
    ("name", "method"), [("tsls", "2sls"), ("liml", "liml"), ("fuller1", "fuller")]
)
def test_k_class(entry, name, method):
    expected = entry["results"][name]
    for key in (key for key in expected if key.startswith("se_")):
        result = fit(entry, method=method, **{"vcov": "CRV1"} | options_for(key))
        found = [result.coef.iloc[0], result.se.iloc[0], result.kappa]
        close(found, [expected["estimate"], expected[key], expected["kappa"]], 1e-6)


@ending("gmm")
def test_gmm(entry):
    for kind, expected in entry["results"].items():
        result = fit(entry, kind == "clustered", method="gmm", small_sample=False)
        found = [result.coef.iloc[0], result.se.iloc[0], *result.hansen_j[:2]]
        close(found, [expected[key] for key in ("estimate", "se", "hansen_j", "j_df")], 1e-6)


@ending("strength")
def test_strength(entry):
    for kind, expected in entry["results"].items():
        found = fit(entry, kind == "cluster").first_stage.iloc[0]
        close(
            [found.robust_f, found.effective_f], [expected["wald_f"], expected["effective_f"]], 1e-6
        )


@ending("anderson_rubin")
def test_anderson_rubin(entry):
    result, expected = fit(entry, vcov="iid"), entry["results"]
    close(result.diagnostics.anderson_rubin.statistic(0, 0), expected["statistic"], 1e-6)
    # The stored p-value is one less a probability, so it has no digits below rounding.
    close(result.weak_iv_pvalue(), expected["p_value"], 1e-6, 1e-15)
    ends = [(low or -np.inf, high or np.inf) for low, high in expected["set95"]]
    close(result.weak_iv_set().intervals, ends, 1e-6)


@ending("cross_fitting")
def test_cross_fitting(entry):
    data = shared.data(entry["data"])
    X = data.iloc[:, 2:]
    result = spm.double_selection(
        (X - X.mean()) / X.std(ddof=0),
        data.Outcome,
        d=data.gdpsh465,
        selection="crossfit",
        folds=np.arange(len(data)) % 5,
        penalty={"Outcome": 0.01, "gdpsh465": 0.1},
        post=False,
        standardize=False,
        small_sample=False,
    )
    close([*result.coef, *result.se], [entry["results"][key] for key in ("estimate", "se")], 1e-6)


def test_settler_mortality_is_weak_once_controls_are_selected():
    data = shared.data("ajr_controls.csv")
    geography = data.columns[1:19].tolist() + data.columns[21:27].tolist()
    result = spm.iv(f"logpgp95 ~ lasso({' + '.join(geography)}) | avexpr ~ logem4", data)
    lines = result.summary().splitlines()
    assert result.weak
    assert result.selected_controls
    assert lines[1].startswith("Weak instruments")
    assert "Anderson-Rubin" in lines[2]
