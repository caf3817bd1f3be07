"""Tables through `etable`, and through maketables alone."""

import docx
import maketables
import numpy as np
import pytest

import sparsemetrics as spm
from support.report import NAME, Page, compiled, regression, trial

ROLES = {"regressor": "d", "outcome": "y", "fixed effect": "f", "cluster": "g"}
MAKERS = pytest.mark.parametrize("make", [spm.etable, maketables.ETable], ids=["ours", "theirs"])
AWKWARD = [
    *("_lead", "$x$", "#1 {a}", "a\\b\\\\c\\", "x^2 ~ y", "a|b", "a--b", "=1+1", "<b>", "[t] x"),
    *("Q1: pay", "pay [usd]", "ABC(x_1)", "a::b_c", "Δy_é", 'say "a"', "&amp;"),
]


def named(role, name=NAME):
    data, names = trial().rename(columns={ROLES[role]: name}), {ROLES[role]: f"`{name}`"}
    y, d, f = (names.get(column, column) for column in "ydf")
    cluster = name if role == "cluster" else "g"
    return spm.iv(f"{y} ~ lasso(x0 + x1 + x2) | {f} | {d} ~ lasso(z0 + z1)", data, cluster=cluster)


def awkward():
    X, y = regression(p=len(AWKWARD), names=AWKWARD)
    return spm.ols("y ~ .", X.assign(y=y))


def cells(table):
    return {row: list(values) for (_, row), values in table.df.iterrows()}


def word_cells(document):
    return [cell.text for row in document.tables[0].rows for cell in row.cells]


@MAKERS
@pytest.mark.parametrize("role", ROLES)
def test_a_name_stays_text_in_every_format(make, role, tmp_path):
    table = make([named(role)])
    shown = f"CRV1 by {NAME}" if role == "cluster" else NAME
    page = Page(table.make("html"))
    assert shown in page.texts
    assert "c" not in page.tags
    assert shown in word_cells(table.make("docx"))
    # LaTeX's default font draws an underscore as a rule, which leaves no text.
    assert "b & <c> 50%" in compiled(table.make("tex"), tmp_path)
    assert r"a\_b \& \textless{}c\textgreater{} 50\%" in table.make("tex")


@MAKERS
def test_every_special_character(make, tmp_path):
    table = make([awkward()])
    assert set(AWKWARD) <= set(Page(table.make("html")).texts)
    assert set(AWKWARD) <= set(word_cells(table.make("docx")))
    text = compiled(table.make("tex"), tmp_path)
    for name in ("$x$", "#1 {a}", "a\\b\\\\c\\", "a|b", "a--b", "<b>", "[t] x", "Q1: pay"):
        assert name in text
    assert r"\$x\$" in table.make("typst")


@MAKERS
def test_levels_and_interactions(make, tmp_path):
    data = trial().rename(columns={"x0": "x_0", "f": "f+1"})
    data["my_arm"] = np.array(["+ none", "<5% poor", "a_b"])[data.g % 3]
    table = make([spm.ols("y ~ x_0 * my_arm | `f+1`", data)])
    rows = {"my_arm=<5% poor", "x_0 \N{MULTIPLICATION SIGN} my_arm=a_b", "f+1"}
    assert rows <= set(Page(table.make("html")).texts)
    assert "arm=<5%" in compiled(table.make("tex"), tmp_path)


def test_the_plug_in_interface():
    result = named("regressor")
    frame = result.__maketables_coef_table__
    for column, field in {"b": result.coef, "se": result.se, "p": result.pvalue}.items():
        assert frame[column].to_dict() == field.to_dict()
    assert frame[["ci95l", "ci95u"]].to_numpy().tolist() == result.confint().to_numpy().tolist()
    assert (result.__maketables_depvar__, result.__maketables_fixef_string__) == ("y", "f")
    assert result.__maketables_stat__("N") == 240
    assert result.__maketables_stat__("unknown") is None


def test_the_rows_of_a_table():
    data, selected = trial(), named("cluster", "village")
    plain = spm.ols("y ~ d + x0", data)
    rows = cells(spm.etable([plain, selected], digits=4))
    assert rows["d"][1] == f"{selected.coef['d']:.4f}*** \n ({selected.se['d']:.4f})"
    assert rows["f"] == ["-", "x"]
    assert rows["S.E. type"] == ["HC1", "CRV1 by village"]
    assert rows["Clusters"] == ["-", "24"]
    assert (rows["Candidate controls"], rows["Selected controls"]) == (["-", "3"], ["-", "2"])
    assert (rows["Candidate instruments"][1], rows["Selected instruments"][1]) == ("2", "1")
    assert rows["Effective first-stage F"][1] == f"{selected.first_stage.effective_f['d']:.1f}"
    assert rows["R²"] == [f"{plain.r2:.3f}".rstrip("0"), "-"]
    assert "x1" not in rows


def test_a_table_prints_as_text():
    result = named("regressor")
    lines = str(spm.etable({"IV": result}, caption="Q&A")).splitlines()
    assert [line.strip() for line in lines[:4]] == ["Q&A", "y", "IV", "(1)"]
    assert lines[5].split("  ")[0] == NAME
    assert lines[6].strip() == f"({result.se[NAME]:.3f})"


def test_selected_coefficients_get_no_errors_or_stars():
    X, y = regression()
    fit = spm.lasso(X, y, "plugin")
    for table in (spm.etable([fit, fit.post]), spm.etable([fit, spm.ols("y ~ x0", X.assign(y=y))])):
        assert cells(table)["x0"][0] == f"{fit.coef['x0']:.3f}"
        assert (cells(table)["Candidates"][0], cells(table)["Selected"][0]) == ("12", "3")
    assert "*" not in spm.etable(spm.best_subset(X, y)).notes


@MAKERS
def test_several_outcomes_take_a_column_each(make):
    table = make(spm.ols("y + d ~ z0", trial()))
    assert list(table.df.columns) == [("y", "(1)"), ("d", "(2)")]


def test_no_estimate():
    with pytest.warns(spm.SparsemetricsWarning, match="No instrument"):
        result = spm.iv("y ~ 1 | d ~ lasso(z1 + x5)", trial())
    rows = cells(spm.etable(result))
    assert (rows["d"], rows["Selected instruments"]) == (["-"], ["0"])


def test_options_go_by_the_names_as_typed(tmp_path):
    table = spm.etable(
        {"95% of sites": awkward()},
        keep=["_lead", "x"],
        labels={"_lead": "Share (%)"},
        caption="Q&A_1",
    )
    assert {"Share (%)", "$x$", "95% of sites", "Q&A_1"} <= set(Page(table.make("html")).texts)
    assert "a|b" not in Page(table.make("html")).texts
    text = compiled(table.make("tex"), tmp_path)
    assert all(phrase in text for phrase in ("Share (%)", "95% of sites", "Q&A", "p < 0.1"))


def test_labels_may_hold_latex_while_names_stay_text():
    tex = spm.etable(awkward(), labels={"_lead": "$y_0$"}, escape=False).make("tex")
    assert "$y_0$" in tex
    assert r"\$x\$" in tex


def test_beside_another_packages_model(tmp_path):
    import pyfixest

    data = trial().rename(columns={"d": "d_1", "x0": "x_0"})
    table = spm.etable([pyfixest.feols("y ~ d_1 + x_0", data), spm.ols("y ~ d_1 + lasso(.)", data)])
    assert Page(table.make("html")).texts.count("d_1") == 1
    assert "candidate controls" in compiled(table.make("tex"), tmp_path)


def test_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = named("outcome")
    for ending in ("tex", "html", "docx"):
        spm.etable(result, f"table.{ending}", tex_style={"tabcolsep": "7pt"})
    assert "7pt" in (tmp_path / "table.tex").read_text(encoding="utf-8")
    assert NAME in Page((tmp_path / "table.html").read_text(encoding="utf-8")).texts
    assert NAME in word_cells(docx.Document("table.docx"))


def test_bad_arguments():
    X, y = regression()
    fit = spm.lasso(X, y, 0.1)
    for error, message, arguments, options in [
        (ValueError, "results is empty", [[]], {}),
        (TypeError, "results holds a Path.*tidy", [fit.path], {}),
        (TypeError, "one list", [fit, fit], {}),
        (ValueError, "ending of path.*'.tex'", [fit, "table.pdf"], {}),
        (TypeError, "Did you mean 'caption'", [fit], {"captoin": "a"}),
        (ValueError, "digits", [fit], {"digits": -1}),
        (TypeError, "labels", [fit], {"labels": ["a"]}),
    ]:
        with pytest.raises(error, match=message):
            spm.etable(*arguments, **options)
