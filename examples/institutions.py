"""Institutions and output, with settler mortality as the instrument and controls chosen by lasso.

The data are Acemoglu, Johnson and Robinson's (2001) 64 former colonies. The authors of Stata's
pdslasso host them at https://statalasso.github.io/dta/AJR.dta. That file or a CSV of it will do.
"""

import pandas as pd

import common
import sparsemetrics as spm

CONTROLS = """
    lat_abst + edes1975 + avelf + temp1 + temp2 + temp3 + temp4 + temp5
    + humid1 + humid2 + humid3 + humid4 + steplow + deslow + stepmid + desmid + drystep + drywint
    + landlock + goldm + iron + silv + zinc + oilres
"""
LABELS = {"logpgp95": "Log GDP per head", "avexpr": "Protection from expropriation"}


def main() -> None:
    arguments = common.parser(__doc__, "AJR.dta or ajr_controls.csv").parse_args()
    path = arguments.data
    colonies = pd.read_stata(path) if path.suffix == ".dta" else pd.read_csv(path)
    choices = {
        "no controls": "1",
        "latitude": "lat_abst",
        "all 24": CONTROLS,
        "selected": f"lasso({CONTROLS})",
    }
    results = {
        name: spm.iv(f"logpgp95 ~ {controls} | avexpr ~ logem4", colonies, targets="avexpr")
        for name, controls in choices.items()
    }
    common.table(results, arguments.out, "institutions", labels=LABELS)
    print(results["selected"].summary())

    # With 24 controls and 64 rows little of the instrument is left, and the robust set shows it.
    for ax, name in zip(common.panels(1, 2), ("all 24", "selected"), strict=True):
        results[name].plot("weak_iv", ax=ax).set_title(f"Controls: {name}")
    common.save(ax, arguments.out, "institutions")


if __name__ == "__main__":
    main()
