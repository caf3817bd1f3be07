"""Quarter of birth and the return to schooling, from 3 instruments to 1,530.

The data are Angrist and Krueger's (1991) 329,509 men from the 1980 US census, which R's ManyIV
package distributes as ak80. The file needs the columns lwage, educ (or education),
age, qob, yob and sob.
"""

from pathlib import Path

import pandas as pd

import common
import sparsemetrics as spm

# The columns of Table 4.1.1 in Angrist and Pischke's Mostly Harmless Econometrics.
OLS = ["lwage ~ educ", "lwage ~ educ | yob + sob"]
IV = [
    "lwage ~ 1 | educ ~ first_quarter",
    "lwage ~ 1 | educ ~ first_half",
    "lwage ~ 1 | yob + sob | educ ~ first_quarter",
    "lwage ~ 1 | yob + sob | educ ~ C(qob)",
    "lwage ~ 1 | yob + sob | educ ~ C(qob):C(yob)",
    "lwage ~ age + I(age**2) | yob + sob | educ ~ C(qob):C(yob)",
]
MANY = {
    "3": "C(qob)",
    "180": "C(qob)*C(yob) + C(qob)*C(sob)",
    "1,530": "C(qob)*C(yob)*C(sob)",
}


def cohorts(men: pd.DataFrame, out: Path | None) -> None:
    """Schooling and wages rise and fall together with the quarter of birth."""
    means = men.groupby(["yob", "qob"], as_index=False)[["educ", "lwage"]].mean()
    born = means.yob + (means.qob - 1) / 4
    stages = {"educ": "First stage: years of schooling", "lwage": "Reduced form: log weekly wage"}
    for ax, (column, title) in zip(common.panels(2, 1, 3), stages.items(), strict=True):
        ax.plot(born, means[column], color="silver")
        for x, y, quarter in zip(born, means[column], means.qob, strict=True):
            colour = "#D55E00" if quarter == 1 else "#0072B2"
            ax.text(x, y, str(quarter), ha="center", va="center", color=colour, weight="bold")
        ax.set(title=title, xlabel="year of birth, with the quarter as the marker")
    common.save(ax, out, "cohorts")


def eight_columns(men: pd.DataFrame, out: Path | None) -> None:
    men = men.assign(first_quarter=men.qob == 1, first_half=men.qob <= 2)
    results = [spm.ols(formula, men) for formula in OLS] + [spm.iv(formula, men) for formula in IV]
    common.table(
        results,
        out,
        "returns",
        keep="educ",
        digits=4,
        model_stats=["estimator", "instruments", "effective F", "N"],
        custom_model_stats={"Age and its square": ["-"] * 7 + ["x"]},
        labels={"educ": "Years of schooling", "yob": "Year of birth", "sob": "State of birth"},
    )


def many_instruments(men: pd.DataFrame, out: Path | None) -> None:
    """Weak instruments pull 2SLS towards OLS while its standard error shrinks."""
    model = "lwage ~ 1 | yob^sob | educ ~ "
    results = {f"{count} given": spm.iv(model + terms, men) for count, terms in MANY.items()}
    results["lasso"] = selected = spm.iv(f"{model}lasso({MANY['1,530']})", men)
    common.table(results, out, "instruments", digits=4, model_stats=["instruments", "effective F"])
    print(selected.summary())
    kinds = ["first_stage", "reduced_form", "visual_iv", "weak_iv"]
    for ax, kind in zip(common.panels(2, 2, 3.4), kinds, strict=True):
        selected.plot(kind, ax=ax)
    common.save(ax, out, "selected_instruments")


def main() -> None:
    arguments = common.parser(__doc__, "ak91.csv or ak91.csv.gz").parse_args()
    men = pd.read_csv(arguments.data).rename(columns={"education": "educ"})
    for step in (cohorts, eight_columns, many_instruments):
        step(men, arguments.out)


if __name__ == "__main__":
    main()
