"""Inference after selection against stored output of hdm and of Stata's pdslasso and ivlasso."""

from itertools import combinations, combinations_with_replacement

import numpy as np
import pandas as pd
import pytest

import sparsemetrics as spm
from support import shared
from support.effects import close

HDM = {"penalty": spm.Plugin(guard=False), "small_sample": False}
PENSION = "i2 i3 i4 i5 i6 i7 a2 a3 a4 a5 fsize hs smcol col marr twoearn db pira hown"
STATA = {
    "lasso_residuals": {"selection": "partial", "post": False},
    "post_lasso_residuals": {"selection": "partial"},
    "double_selection": {},
}


def chosen_for(result, variable):
    return {name for name, variables in result.chosen_by.items() if variable in variables}


@shared.entries("hdm.json", lambda entry: entry["id"].startswith("rlassoEffect"))
def test_hdm_effects(entry):
    data, expected = shared.data(entry["data"]), entry["results"]["tight"]
    if "growth" in entry["id"]:
        X, y, d = data.iloc[:, 2:], data.Outcome, data.gdpsh465
    else:
        X, y, d = data[PENSION.split()], data.net_tfa, data.e401
    if "double" in entry["id"]:
        result, spent = spm.double_selection(X, y, d=d, **HDM), len(expected["selected"]) + 1
    else:
        result, spent = spm.double_selection(X, y, d=d, selection="partial", vcov="iid", **HDM), 2
    assert result.selected_controls == expected["selected"]
    close(result.coef, expected["estimate"], 1e-7)
    close(result.se * np.sqrt(len(y) / (len(y) - spent)), expected["se"], 1e-7)


@shared.entries("hdm.json", lambda entry: entry["id"].endswith(("select_x", "select_both")))
def test_hdm_iv(entry):
    data, expected = shared.data(entry["data"]), entry["results"]["tight"]
    if "eminent" in entry["id"]:
        common = data.loc[:, data.mean() > 0.05]
        X, y, d, Z = common.filter(regex="^x"), data.y, data.d, common.filter(regex="^z")
    elif "ajr" in entry["id"]:
        X = data[["Latitude", "Latitude2", "Africa", "Asia", "Namer", "Samer"]]
        X = X.assign(**{f"{a}:{b}": X[a] * X[b] for a, b in combinations(X, 2)})
        y, d, Z = data.GDP, data.Exprop, data[["logMort"]]
    else:
        X, y, d, Z = data[PENSION.split()], data.net_tfa, data.p401, data[["e401"]]
    both = entry["id"].endswith("both")
    options = {"select": "both"} if both else {"select": "controls", "vcov": "iid"}
    result = spm.lasso_iv(X, y, d=d, Z=Z, selection="partial", **options, **HDM)
    assert chosen_for(result, y.name) == set(expected["selected_for_y"])
    assert set(result.selected_instruments) == set(expected.get("first_stage_selected", ())) - {*X}
    close(result.coef, expected["estimate"], 1e-7)
    close(result.se * np.sqrt(len(y) / (len(y) - (not both))), expected["se"], 1e-7)


def crime(data):
    data = data.sort_values(["statenum", "year"])
    state = data.groupby("statenum")

    def at(values, year):
        return values.where(data.year == year).groupby(data.statenum).transform("max")

    changes = {f"D{v}": state[v].diff() for v in data.filter(regex="^xx")}
    levels = {"prop0": at(data.efaprop, 85), "Dprop0": at(state.efaprop.diff(), 86)}
    for v in data.filter(regex="^xx"):
        levels |= {f"L{v}": state[v].shift(), f"M{v}": state[v].transform("mean")}
        levels |= {f"{v}0": at(data[v], 85), f"D{v}0": at(changes[f"D{v}"], 86)}
    base = changes | levels | {f"{a}*{a}": x * x for a, x in levels.items()}
    base |= {
        f"{a}*{b}": changes[a] * changes[b] for a, b in combinations_with_replacement(changes, 2)
    }
    t = (data.year - 85) / 12
    terms = {name + "*t" * k: x * t**k for k in range(3) for name, x in base.items()}
    rest = {"y": state.lpc_prop.diff(), "d": state.efaprop.diff(), "year": data.year}
    return pd.DataFrame(terms | rest | {"statenum": data.statenum})[data.year > 85], list(terms)


def stata_model(entry):
    data, name = shared.data(entry["data"]), entry["id"]

    def lasso(columns):
        return f"lasso({' + '.join(f'`{column}`' for column in columns)})"

    if name.startswith("crime"):
        data, terms = crime(data)
        effects = " | statenum" * name.endswith("fe")
        return f"y ~ d + C(year) + {lasso(terms)}{effects}", data, "d"
    if name.startswith("blp"):
        controls, instruments = lasso(data.columns[5:9]), lasso(data.columns[9:])
        return f"y ~ {controls} | price ~ {instruments}", data, "price"
    geography = [*data.columns[1:19], *data.columns[21:27]]
    if name in ("ajr_pds", "ajr_pds_robust"):
        return f"logpgp95 ~ avexpr + {lasso(geography)}", data, "avexpr"
    controls = f"lat_abst + {lasso(column for column in geography if column != 'lat_abst')}"
    if "pds" in name:
        return f"logpgp95 ~ avexpr + {controls}", data, "avexpr"
    instruments = (
        f"logem4 + {lasso(data.columns[28:])}" if "fixed" in name else lasso(data.columns[27:])
    )
    return f"logpgp95 ~ {controls} | avexpr ~ {instruments}", data.dropna(), "avexpr"


@shared.entries(
    "stata.json", lambda entry: "double_selection" in entry["results"] and "amel" not in entry["id"]
)
@pytest.mark.parametrize("procedure", STATA)
def test_stata(entry, procedure):
    formula, data, target = stata_model(entry)
    loadings, expected = entry["settings"]["loadings"], entry["results"]
    gamma = None if isinstance(entry["settings"]["gamma"], str) else entry["settings"]["gamma"]
    result = (spm.iv if "_iv_" in entry["id"] else spm.ols)(
        formula,
        data,
        targets=target,
        penalty=spm.Plugin(gamma=gamma, guard=False, first_factor=1, max_fits=2, loadings=loadings),
        vcov="iid" if loadings == "homoskedastic" else None,
        cluster="statenum" if loadings == "cluster" else None,
        small_sample=False,
        **STATA[procedure],
    )
    assert result.nobs == expected["n"]
    assert chosen_for(result, result.outcome) == set(expected["selected"]["y_on_x"])
    close([*result.coef, *result.se], [expected[procedure][k] for k in ("estimate", "se")], 5e-6)


@shared.entries("stata.json", lambda entry: entry["id"].startswith("blp_rlasso"))
def test_stata_first_stages(entry):
    data, expected = shared.data(entry["data"]), entry["results"]["post_lasso"]
    X, y = (data.iloc[:, 5:], data.price) if "price" in entry["id"] else (data.iloc[:, 5:9], data.y)
    rule = spm.Plugin(gamma=entry["settings"]["gamma"], guard=False, first_factor=1)
    fit = spm.lasso(X, y, penalty=rule)
    found = {**fit.post.coef[fit.selected], "_cons": fit.post.intercept}
    assert found == pytest.approx(expected, rel=5e-6)
