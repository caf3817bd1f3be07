"""Agreement with glmnet, hdm and Stata on public data."""

import itertools

import numpy as np
import pandas as pd
import pytest

import sparsemetrics as spm
from support import shared
from support.selection import close

PENSION = "i2 i3 i4 i5 i6 i7 a2 a3 a4 a5 fsize hs smcol col marr twoearn db pira hown"
AJR = (
    "lat_abst edes1975 avelf temp1 temp2 temp3 temp4 temp5 humid1 humid2 humid3 humid4 steplow "
    "deslow stepmid desmid drystep drywint landlock goldm iron silv zinc oilres"
)


def variables(entry):
    data, name = shared.data(entry["data"]), entry["id"]
    if "hitters" in name:
        data = data.dropna().reset_index(drop=True)
        levels = {"League": "N", "Division": "W", "NewLeague": "N"}
        data = data.assign(**{column: data[column] == level for column, level in levels.items()})
        data = data.rename(columns={column: column + level for column, level in levels.items()})
        return data.drop(columns="Salary"), data.Salary
    if "emerge" in name:
        return data.drop(columns=["literacy", "strata", "enumerator"]), data.literacy
    if "riboflavin" in name:
        return data.drop(columns="y"), data.y
    if "caravan" in name:
        unused = ["AZEILPL"] if "AZEILPL" in entry["variables"] else []
        return data.drop(columns=["Purchase", *unused]), data.Purchase
    if "pension" in name:
        return data[PENSION.split()], data.e401 if "logit" in name else data.net_tfa
    if "growth_d" in name:
        return data.drop(columns=["Outcome", "gdpsh465"]), data.gdpsh465
    y = data.pop("Outcome")
    return data, y > y.median() if "logit" in name else y


def glmnet_options(settings, n, p):
    options = {"family": settings["family"], "l1_ratio": settings["alpha"]}
    options["standardize"] = settings.get("standardize", True)
    if settings["weights"] != "none":
        options["weights"] = 1 + np.arange(n) % 3
    if settings.get("penalty_factor", "none") != "none":
        factors = np.where(np.arange(p) < 2, 0, 1 + np.arange(p) % 2)
        options["penalty_factor"] = factors * p / factors.sum()
    return options


def dense(coef, names):
    return [coef.get(name, 0) for name in names]


@shared.entries("penalized.json")
def test_fits_match_glmnet(entry):
    X, y = variables(entry)
    settings, fits = entry["settings"], entry["results"]["fits"]
    options = glmnet_options(settings, *X.shape)
    lambdas = np.array([fit["glmnet_lambda"] for fit in fits], dtype=float)
    path = spm.lasso_path(X, y, lambdas=lambdas, **options)
    for m, expected in enumerate(fits):
        single = spm.elastic_net(X, y, lambdas[m], **options)
        for coef, intercept in ((path.coef[m], path.intercept[m]), (single.coef, single.intercept)):
            if "coef" in expected:
                close(coef, dense(expected["coef"], X.columns), 1e-6)
            else:
                close(coef[:20], dense(expected["first_20_coef"], X.columns[:20]), 1e-6)
                close(np.linalg.norm(coef), expected["coef_l2_norm"], 1e-6)
            close(intercept, expected["intercept"], 1e-6)
            assert np.count_nonzero(coef) == expected["n_nonzero"]
        close(path.explained[m], expected["deviance_explained"], 1e-6)


@shared.entries("cv.json")
def test_curves_match_glmnet(entry):
    X, y = variables(entry)
    options, expected = glmnet_options(entry["settings"], *X.shape), entry["results"]
    rule = spm.CV(folds=np.arange(len(y)) % 10, lambdas=expected["lambda"])
    fit = spm.elastic_net(X, y, rule, **options)
    np.testing.assert_allclose(fit.cv.mean, expected["cv_mean"], rtol=1e-6)
    np.testing.assert_allclose(fit.cv.se, expected["cv_se"], rtol=1e-6)
    assert (fit.cv.index_min, fit.cv.index_1se) == (expected["index_min"], expected["index_1se"])
    assert (fit.lambda_, fit.cv.lambda_1se) == (expected["lambda_min"], expected["lambda_1se"])
    # At the first lambda, rounding decides whether glmnet counts a column.
    assert fit.path.df[1:].tolist() == expected["n_nonzero"][1:]
    if options["l1_ratio"]:
        grid = spm.lasso_path(X, y, **options).lambdas[: len(expected["lambda"])]
        np.testing.assert_allclose(grid, expected["lambda"], rtol=1e-6)


def plugin_rule(settings, **changes):
    names = ("c", "first_factor", "max_fits", "initial", "residuals", "loadings")
    gamma = None if isinstance(settings["gamma"], str) else settings["gamma"]
    options = {name: settings[name] for name in names} | changes
    return spm.Plugin(guard=False, gamma=gamma, **options)


def assert_fit(fit, coef, intercept, tolerance):
    assert set(fit.selected) == set(coef)
    close(fit.coef, dense(coef, fit.coef.index), tolerance)
    close(fit.intercept, intercept, tolerance)


@shared.entries("hdm.json", lambda entry: entry["id"].startswith("rlasso_"))
def test_plugin_matches_hdm(entry):
    X, y = variables(entry)
    settings, expected, inflation = entry["settings"], entry["results"]["tight"], 1.0
    if settings["loadings"] == "homoskedastic":
        X, inflation = (X - X.mean()) / X.std(ddof=0), np.sqrt(len(y) / (len(y) - 1))
    fit = spm.lasso(X, y, plugin_rule(settings, c=settings["c"] * inflation))
    close(fit.lambda_ / inflation, expected["level"], 1e-7)
    reported = fit.post if settings["residuals"] == "post" else fit
    assert_fit(reported, expected["coef"], expected["intercept"], 1e-7)


@shared.entries("hdm.json", lambda entry: entry["id"].startswith("rlassologit_"))
def test_logit_plugin_matches_hdm(entry):
    fit = spm.lasso(*variables(entry), spm.Plugin(guard=False, c=0.55), family="binomial")
    expected = entry["results"]
    close(fit.lambda_ / 2, expected["level"], 1e-7)
    assert_fit(fit, expected["lasso_coef"], expected["lasso_intercept"], 1e-7)
    assert_fit(fit.post, expected["coef"], expected["intercept"], 1e-7)


@shared.entries("stata.json", lambda entry: "rlasso" in entry["id"])
def test_plugin_matches_stata(entry):
    data, columns = shared.data(entry["data"]), ["hpwt", "air", "mpd", "space"]
    outcome = entry["id"].removeprefix("blp_rlasso_")
    if outcome == "price":
        columns += [f"sum_{kind}big_{k}" for kind in ("oth", "riv") for k in range(1, 6)]
    fit = spm.lasso(data[columns], data[outcome], plugin_rule(entry["settings"]))
    for ours, key, tolerance in ((fit, "lasso", 1e-3), (fit.post, "post_lasso", 5e-6)):
        theirs = entry["results"][key]
        assert set(ours.selected) == set(theirs) - {"_cons"}
        close([*ours.coef, ours.intercept], dense(theirs, [*columns, "_cons"]), tolerance)


@shared.entries("stata.json", lambda e: e["id"] in ("ajr_pds", "ajr_pds_robust", "ajr_pds_partial"))
@pytest.mark.parametrize(("outcome", "step"), [("logpgp95", "y_on_x"), ("avexpr", "d_on_x")])
def test_selection_matches_stata_across_countries(entry, outcome, step):
    data, keep = shared.data(entry["data"]), ["lat_abst"] * ("partial" in entry["id"])
    fit = spm.lasso(data[AJR.split()], data[outcome], plugin_rule(entry["settings"]), keep=keep)
    assert set(fit.selected) == {*entry["results"]["selected"][step], *keep}


def crime_panel(data):
    def by_state(values):
        return values.groupby(data.statenum)

    xx = [name for name in data if name.startswith("xx")]
    base = {f"D{v}": by_state(data[v]).diff() for v in xx}
    pairs = itertools.combinations_with_replacement(list(base), 2)
    base |= {f"{a}*{b}": base[a] * base[b] for a, b in pairs}
    levels = {f"L{v}": by_state(data[v]).shift() for v in xx}
    levels |= {f"M{v}": by_state(data[v]).transform("mean") for v in xx}
    for name, column in ({v: data[v] for v in xx} | {"prop": data.efaprop}).items():
        levels[f"{name}0"] = by_state(column).transform("first")
        levels[f"D{name}0"] = by_state(by_state(column).diff()).transform("first")
    base |= levels | {f"{name}*{name}": column**2 for name, column in levels.items()}
    t = (data.year - 85) / 12
    X = {name + "*t" * k: column * t**k for k in range(3) for name, column in base.items()}
    changes = {"y": by_state(data.lpc_prop).diff(), "d": by_state(data.efaprop).diff()}
    return pd.DataFrame(X | changes | {"year": data.year, "state": data.statenum})[data.year > 85]


@shared.entries("stata.json", lambda entry: entry["id"].startswith("crime"))
def test_selection_matches_stata_in_a_panel(entry):
    data = crime_panel(shared.data(entry["data"]).query("85 <= year <= 97"))
    effects = "year + state" if entry["id"].endswith("_fe") else "year"
    cluster = "state" if "cluster" in entry["id"] else None
    for outcome, other in ("yd", "dy"):
        formula = f"{outcome} ~ . - {other} - state | {effects}"
        fit = spm.lasso(formula, data, plugin_rule(entry["settings"]), cluster=cluster)
        assert len(fit.coef) == 336
        assert set(fit.selected) == set(entry["results"]["selected"][f"{outcome}_on_x"])
