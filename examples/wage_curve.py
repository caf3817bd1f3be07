"""Log wages by years of schooling: a few polynomial terms, taken in order or chosen by lasso.

The comparison follows Belloni and Chernozhukov (2011). The data are Angrist and Krueger's (1991)
men from the 1980 US census, which R's ManyIV package distributes as ak80. The file needs the
columns lwage and educ (or education).
"""

import numpy as np
import pandas as pd
from numpy.polynomial.legendre import legvander
from numpy.typing import NDArray

import common
import sparsemetrics as spm

SIZES = (3, 4, 5)
COLOURS = {"OLS": "#E69F00", "lasso": "#009E73", "post-lasso": "#0072B2"}


def dictionary(years: NDArray[np.float64]) -> pd.DataFrame:
    """Powers and Legendre polynomials: more columns than there are values of schooling."""
    z = years / years.max()
    legendre = legvander(2 * z - 1, 20)
    powers = {f"power {k}": z**k for k in range(1, 11)}
    return pd.DataFrame(powers | {f"Legendre {k}": legendre[:, k] for k in range(2, 21)})


def main() -> None:
    arguments = common.parser(__doc__, "ak91.csv or ak91.csv.gz").parse_args()
    census = pd.read_csv(arguments.data).rename(columns={"education": "educ"})
    # Weighted means give the same fits as the rows, and are the curve to be approximated.
    cells = census.groupby("educ").lwage
    curve, men = cells.mean().to_numpy(), cells.size().to_numpy()
    years = cells.size().index.to_numpy(float)
    X = dictionary(years)
    path = spm.lasso_path(X, curve, weights=men, n_lambdas=500)

    rows = []
    for ax, size in zip(common.panels(1, len(SIZES)), SIZES, strict=True):
        lasso = spm.lasso(X, curve, path.lambdas[path.df == size].min(), weights=men)
        first = X.iloc[:, :size]
        fitted = {
            "OLS": spm.lasso(first, curve, 0.0, weights=men).post.predict(first),
            "lasso": lasso.predict(X),
            "post-lasso": lasso.post.predict(X),
        }
        ax.scatter(years, curve, 8 + 120 * men / men.max(), color="black", label="mean")
        for (method, values), dashes in zip(fitted.items(), (":", "--", "-"), strict=True):
            ax.plot(years, values, dashes, color=COLOURS[method], label=method)
            rms = np.sqrt(np.average((values - curve) ** 2, weights=men))
            terms = first.columns if method == "OLS" else lasso.selected
            rows.append((size, method, rms, ", ".join(terms)))
        ax.set(title=f"{size} terms", xlabel="years of schooling", ylabel="log weekly wage")
        ax.set_xticks(range(0, 21, 4))
        ax.legend()
    common.save(ax, arguments.out, "wage_curve")
    errors = pd.DataFrame(rows, columns=["size", "method", "rms error", "terms"])
    print(errors.to_string(index=False, float_format="{:.4f}".format))


if __name__ == "__main__":
    main()
