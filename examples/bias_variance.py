"""Test error against the penalty for ridge and lasso, split into squared bias and variance.

The outcome is the sum of five of K independent standard normal columns, plus standard normal
noise. A penalty helps most where the rows are few, and there the lasso gains more than ridge.
"""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import common
import sparsemetrics as spm

DESIGNS = [(1000, 5), (1000, 100), (200, 100), (120, 100)]
METHODS = {"ridge": 0.0, "lasso": 1.0}
LAMBDAS = np.geomspace(10, 1e-4, 41)
PARTS = {"test error": "#CC79A7", "squared bias": "#000000", "variance": "#009E73"}


def errors(n: int, k: int, l1_ratio: float, reps: int) -> pd.DataFrame:
    """With such columns, the expected test error is 1 plus the coefficients' squared error."""
    rng, beta = np.random.default_rng(0), 1.0 * (np.arange(k) < 5)
    misses = []
    for _ in range(reps):
        X = rng.normal(size=(n, k))
        path = spm.lasso_path(X, X @ beta + rng.normal(size=n), l1_ratio=l1_ratio, lambdas=LAMBDAS)
        misses.append(np.column_stack([path.intercept, path.coef - beta]))
    total = np.mean(np.square(misses), axis=0).sum(axis=1)
    # The unbiased variance keeps the simulation's own noise out of the squared bias.
    variance = np.var(misses, axis=0, ddof=1).sum(axis=1)
    parts = [1 + total, np.maximum(total - variance, 0), variance]
    return pd.DataFrame(dict(zip(PARTS, parts, strict=True)), LAMBDAS)


def tuned(fit: Any, penalty: str, draw: spm.Draw) -> Any:
    return fit(draw.X, draw.y, penalty)


def tuning_rules(reps: int, out: Path | None) -> None:
    """The best penalty is unknown in practice. This is what the rules achieve with 120 rows."""
    rules = {
        f"lasso, {rule}": partial(tuned, spm.lasso, rule) for rule in ("cv", "cv1se", "plugin")
    }
    rules["ridge, cv"] = partial(tuned, spm.ridge, "cv")
    study = spm.simulate(spm.designs.sparse_linear(120, 100, n_test=1000), rules, reps, terms="x0")
    print(study.summary())
    left, right = common.panels(1, 2)
    study.plot(ax=left)
    study.plot("prediction_error", ax=right)
    common.save(left, out, "tuning_rules")


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--reps", type=int, default=200, help="at least 2 (default: 200)")
    arguments = parser.parse_args()
    if arguments.reps < 2:
        parser.error("--reps must be at least 2")

    rows, axes = [], iter(common.panels(len(DESIGNS), len(METHODS), 3))
    for n, k in DESIGNS:
        for method, l1_ratio in METHODS.items():
            curves, ax = errors(n, k, l1_ratio, arguments.reps), next(axes)
            best = int(curves["test error"].to_numpy().argmin())
            rows.append([n, k, method, LAMBDAS[best], *curves.iloc[best], curves.iloc[-1, 0]])
            for (part, colour), dashes in zip(PARTS.items(), ("-", "--", ":"), strict=True):
                ax.semilogx(LAMBDAS, curves[part], dashes, color=colour, label=part)
            ax.axvline(LAMBDAS[best], color="silver", zorder=0)
            ax.set(title=f"{method}, N = {n:,}, K = {k}", xlabel="penalty (lambda)")
            ax.legend()
    common.save(ax, arguments.out, "bias_variance")
    columns = ["N", "K", "method", "best lambda", *PARTS, "near OLS"]
    print(pd.DataFrame(rows, columns=columns).to_string(index=False, float_format="{:.4f}".format))
    print()
    tuning_rules(arguments.reps, arguments.out)


if __name__ == "__main__":
    main()
