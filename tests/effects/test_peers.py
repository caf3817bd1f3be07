"""Agreement with pyfixest and linearmodels on simulated data."""

import numpy as np
import pandas as pd
import pytest

import sparsemetrics as spm
from support.effects import close, panel


@pytest.mark.filterwarnings("ignore:::pyfixest")
@pytest.mark.parametrize("effects", ["", " | f1", " | f1 + f2 + f3", " | sub + f1", " | f1^f2"])
@pytest.mark.parametrize("endogenous", ["", " | d ~ z0 + z1"])
@pytest.mark.parametrize("weights", [None, "w"])
def test_pyfixest(effects, endogenous, weights):
    import pyfixest as pf

    data = panel()
    data.loc[:2, "f1"] = [100, 101, 102]
    formula = f"y ~ x0 + x1{effects}{endogenous}"
    peer = pf.feols(formula, data, weights=weights, fixef_rm="singleton")
    for vcov in ("iid", "hetero", {"CRV1": "g"}, {"CRV1": "g+h"}):
        options = {"vcov": vcov} if isinstance(vcov, str) else {"cluster": vcov["CRV1"]}
        result = (spm.iv if endogenous else spm.ols)(formula, data, weights=weights, **options)
        peer.vcov(vcov)
        # The peer stops absorbing at a change of 1e-6.
        close(result.coef, peer.coef()[result.coef.index], 1e-6)
        close(result.se, peer.se()[result.se.index], 1e-6)
        close(result.pvalue, peer.pvalue()[result.se.index], 0, 1e-6)
        assert result.nobs == len(peer.resid())
    assert any("singleton" in note for note in result.notes) == bool(effects)


@pytest.mark.parametrize("method", ["2sls", "liml", "fuller", "gmm"])
@pytest.mark.parametrize("vcov", ["iid", "HC1", "CRV1"])
@pytest.mark.parametrize("weights", [None, "w"])
def test_linearmodels_with_two_endogenous_regressors(method, vcov, weights):
    from linearmodels import iv

    data = panel(1).assign(Intercept=1.0)
    dummies = pd.get_dummies(data.f2, drop_first=True, prefix="f", dtype=float)
    exogenous = data[["Intercept", "x0", "x1"]].join(dummies)
    parts = data.y, exogenous, data[["d", "d2"]], data[["z0", "z1", "z2", "z3"]]
    kind = {"iid": "unadjusted", "HC1": "robust", "CRV1": "clustered"}[vcov]
    clusters = {"clusters": data.g} if vcov == "CRV1" else {}
    if method == "gmm":
        model = iv.IVGMM(*parts, weights=data.get(weights), weight_type=kind, **clusters)
    else:
        kappa = 1 if method == "2sls" else None
        fuller = int(method == "fuller")
        model = iv.IVLIML(*parts, weights=data.get(weights), kappa=kappa, fuller=fuller)
    peer = model.fit(cov_type=kind, debiased=True, **clusters)
    options = {"method": method, "vcov": vcov, "cluster": "g" if clusters else None}
    for effects in (" + C(f2)", " | f2"):
        formula = f"y ~ x0 + x1{effects} | d + d2 ~ z0 + z1 + z2 + z3"
        result = spm.iv(formula, data, weights=weights, **options)
        names = ["d", "d2", "x0", "x1"]
        close(result.coef[names], peer.params[names], 1e-8)
        # The peer's unadjusted GMM centres the weighted residuals, which its 2SLS does not.
        if (method, vcov, weights) != ("gmm", "iid", "w"):
            close(result.se[names], peer.std_errors[names], 1e-8)


def test_first_stage_and_reduced_form_are_regressions():
    data = panel(2)
    result = spm.iv("y ~ x0 | f1 | d ~ z0 + z1", data, cluster="g", weights="w")
    for name, rows in result.reduced_form.groupby("equation"):
        direct = spm.ols(f"{name} ~ z0 + z1 + x0 | f1", data, cluster="g", weights="w")
        close(rows[["estimate", "se"]], np.column_stack([direct.coef, direct.se])[:2])
