"""What each plot draws, read back from the axes."""

import itertools
import math
import pickle
from statistics import NormalDist

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pytest

import sparsemetrics as spm
from support.effects import close
from support.report import LONG, NAME, drawn, legend, regression, rows, trial

NAMES = ["_cost in $ or $US", NAME, r"$\frac{$ ^_", LONG + "herself", LONG + "a neighbour"]


def selections(X, y):
    fit, best = spm.lasso(X, y), spm.stepwise(X, y, max_size=5)
    stable = spm.stability_selection(X, y, q=4, threshold=0.9, n_subsamples=20)
    return [
        (fit, ["cv", "path", "coef"]),
        (fit.path, ["path"]),
        (fit.post, ["coef"]),
        (spm.ridge(X, y, "bic"), ["criterion", "path", "coef"]),
        (best, ["criteria", "inclusion", "coef"]),
        (stable, ["path", "probability"]),
    ]


def verticals(ax):
    pairs = (line.get_xdata() for line in ax.lines)
    return [x[0] for x in pairs if len(x) == 2 and x[0] == x[1]]


def test_every_kind_draws_on_the_given_axes_after_pickling():
    data = trial()
    kinds = ["coef", "first_stage", "reduced_form", "visual_iv", "weak_iv"]
    effects = [
        (spm.iv("y ~ x0 | d ~ z0 + z2", data), kinds),
        (spm.ols("y ~ d + x0", data), ["coef"]),
        (spm.ols("y + d ~ z0", data), ["coef"]),
    ]
    for result, kinds in [*selections(*regression(p=30)), *effects]:
        for kind in [None, *kinds]:
            ax = mpl.figure.Figure().subplots()
            assert pickle.loads(pickle.dumps(result)).plot(kind, ax=ax) is ax
            assert ax.has_data()
            assert ax.get_title()
            assert ax.figure.axes == [ax]
    assert not plt.get_fignums()


@pytest.mark.filterwarnings("ignore::sparsemetrics.SparsemetricsWarning")
def test_names_stay_text_and_inside_the_figure():
    p = 4088
    X, y = regression(n=70, p=p, names=[*NAMES, *(f"{LONG}{j}" for j in range(5, p))])
    for result, kinds in selections(X, y.rename("$y_1^$")):
        for kind in kinds:
            ax = result.plot(kind)
            svg = drawn(ax)
            assert " of $y_1^$" in svg
            if kind in ("path", "coef", "inclusion", "probability"):
                assert ">_cost in $ or $US<" in svg
                assert ">a_b &amp; &lt;c&gt; 50%<" in svg
            ax.figure.draw_without_rendering()
            box, page = ax.get_tightbbox(), ax.figure.bbox
            assert -1 <= box.x0 < box.x1 <= page.x1 + 1
            assert len(rows(ax)) <= 40
            boxes = [mpl.text.Text.get_window_extent(text) for text in ax.texts]
            assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
            plt.close(ax.figure)


def test_paths_name_the_leading_columns_whatever_their_units():
    X, y = regression()
    X["x0"] *= 1e6
    path = spm.lasso_path(X, y)
    ax = path.plot(top=2)
    assert [text.get_text() for text in ax.texts] == ["x0", "x1"]
    close(ax.lines[0].get_ydata(), path.coef[:, 0] * X.x0.std(ddof=0))
    assert len(ax.collections[0].get_segments()) == 10
    ax = path.plot(terms=["x7"], standardize=False)
    assert [text.get_text() for text in ax.texts] == ["x7"]
    close(ax.lines[0].get_ydata(), path.coef[:, 7])


def test_the_cv_curve_and_its_marks():
    X, y = regression(n=400)
    fit = spm.lasso(X, y)
    ax, cv = fit.plot(), fit.cv
    assert verticals(ax) == [cv.lambda_min, cv.lambda_1se, cv.lambda_plugin]
    assert [label.split(":")[0] for label in legend(ax)] == [
        "minimum",
        "one standard error",
        "plug-in",
    ]
    close(ax.lines[0].get_ydata().astype(float), cv.mean)
    close([bar[1, 1] - bar[0, 1] for bar in ax.collections[0].get_segments()], 2 * cv.se)

    level = -1.1 * NormalDist().inv_cdf(0.1 / math.log(400) / 24) / 20
    variance = np.sum((y - fit.predict(X)) ** 2) / (399 - len(fit.selected))
    close(cv.lambda_plugin, level * math.sqrt(variance), 1e-7)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_the_plugin_mark_gives_nearly_the_plugin_fit(family):
    X, y = regression(n=2000)
    y = 50 * y if family == "gaussian" else y > 0
    mark = spm.lasso(X, y, family=family).cv.lambda_plugin
    expected = spm.lasso(X, y, "plugin", family=family)
    close(spm.lasso(X, y, mark, family=family).coef, expected.coef, 0.03)


def test_no_plugin_mark_off_its_scale():
    X, y = regression()
    others = spm.lasso(X, y, standardize=False), spm.lasso(X, y, adaptive=True), spm.ridge(X, y)
    for fit in others:
        assert math.isnan(fit.cv.lambda_plugin)
        assert len(verticals(fit.plot())) == 2


def test_subsets():
    best = spm.best_subset(*regression(p=6))
    assert legend(best.plot())[0] == "BIC: best at 3"
    ax = best.plot(criteria="r2")
    close(ax.lines[0].get_ydata().astype(float), best.scores().r2)
    ax = best.plot("inclusion")
    cells = {
        (round(b.get_center()[0]), rows(ax)[round(b.get_center()[1])]) for b in ax.containers[0]
    }
    assert cells == {(size, name) for size, names in enumerate(best.subsets) for name in names}
    assert rows(spm.best_subset(*regression(), all_sizes=False).plot()) == ["x0", "x1", "x2"]


def test_stability():
    stable = spm.stability_selection(*regression(p=60))
    ax = stable.plot()
    assert legend(ax) == ["threshold 0.75"]
    assert {text.get_text() for text in ax.texts} >= set(stable.selected)
    ax = stable.plot("probability", top=5)
    close([bar.get_width() for bar in ax.patches], stable.probability[rows(ax)])


def test_intervals_are_those_of_confint():
    result = spm.ols("y ~ d + x0 + x5", trial(), cluster="g")
    ax = result.plot(level=0.9)
    assert rows(ax) == ["d", "x0", "x5"]
    ends = [bar[:, 0] for bar in ax.collections[0].get_segments()]
    close(ends, result.confint(0.9).loc[rows(ax)])
    ax = result.plot(top=2)
    assert (rows(ax), ax.get_title()) == (["d", "x0"], "OLS of y: 2 of 3 by largest |t|")
    assert rows(spm.ols("y + d ~ z0 + x0", trial()).plot(terms="z0")) == ["y", "d"]


def test_first_stage_and_reduced_form():
    result = spm.iv("y ~ x0 | d + x1 ~ z0 + z1 + z2", trial())
    expected = result.reduced_form.groupby("equation").estimate
    for equation, kind in {"y": "reduced_form", "d": "first_stage", "x1": "first_stage"}.items():
        ax = result.plot(kind, terms=None if equation == "y" else equation)
        assert rows(ax) == ["z0", "z1", "z2"]
        close(ax.containers[0][0].get_xdata().astype(float), expected.get_group(equation))
    with pytest.raises(ValueError, match="Set terms to one of 'd', 'x1'"):
        result.plot("first_stage")


@pytest.mark.parametrize("instruments", ["z0 + z2", "lasso(z0 + z1 + z2)"])
@pytest.mark.parametrize("unit", [1, 1e-8])
def test_the_pvalue_curve_crosses_the_level_at_the_ends_of_the_set(instruments, unit):
    data = trial()
    result = spm.iv(f"y ~ x0 + x1 | d ~ {instruments}", data.assign(y=data.y * unit))
    effects, pvalues = result.plot("weak_iv", level=0.9).lines[0].get_data()
    inside = effects[pvalues > 0.1 - 1e-7]
    close([inside[0], inside[-1]], result.weak_iv_set(0.9)[0])
    assert max(pvalues[0], pvalues[-1]) < 0.1


@pytest.mark.filterwarnings("ignore::sparsemetrics.SparsemetricsWarning")
def test_doubtful_instruments_default_to_the_pvalue_curve():
    for instruments in ("z1", "lasso(z1 + x5)"):
        result = spm.iv(f"y ~ 1 | d ~ {instruments}", trial())
        assert "95% set, unbounded" in legend(result.plot())
    assert "not identified" in drawn(result.plot("coef"))
    with pytest.raises(ValueError, match="none was selected"):
        result.plot("first_stage")


@pytest.mark.filterwarnings("ignore::sparsemetrics.SparsemetricsWarning")
def test_degenerate_results_draw():
    X, y = regression(p=30)
    assert "No column is selected" in drawn(spm.lasso(X, y, 100.0).plot())
    for lambdas in ([0.1], [0], [0, 0.1, 1], [50, 100]):
        assert "penalty" in drawn(spm.lasso_path(X, y, lambdas=lambdas).plot())
    for result, kinds in selections(X, 0 * y + 1):
        for kind in [None, *kinds[1:]]:
            assert "<svg" in drawn(result.plot(kind))
            plt.close("all")
    exact = spm.iv("y ~ 1 | d ~ z0", trial().assign(y=lambda data: 2 * data.d))
    for kind in ("coef", "weak_iv", "visual_iv"):
        assert "<svg" in drawn(exact.plot(kind))


def test_bad_arguments_open_no_figure():
    X, y = regression()
    fit, single, best = spm.lasso(X, y), spm.lasso(X, y, 0.1), spm.best_subset(X, y)
    effect = spm.ols("y ~ d", trial())
    for error, message, result, options in [
        (ValueError, "Did you mean 'path'", fit, {"kind": "paths"}),
        (ValueError, 'penalty="cv"', single, {"kind": "cv"}),
        (ValueError, "lasso_path", single, {"kind": "path"}),
        (ValueError, "top must be at least 1", fit.path, {"top": 0}),
        (ValueError, "top does not apply", fit, {"top": 3}),
        (ValueError, "terms names 'x111'.*'x11'", fit.path, {"terms": "x111"}),
        (ValueError, "share a scale", best, {"criteria": ["bic", "r2"]}),
        (ValueError, "level", effect, {"level": 95}),
        (ValueError, "terms must be one of", effect, {"terms": "e"}),
        (TypeError, "ax must be one", effect, {"ax": np.empty(2)}),
        (TypeError, "Did you mean 'ax'", effect, {"axs": None}),
    ]:
        with pytest.raises(error, match=message):
            result.plot(**options)
    assert not plt.get_fignums()
