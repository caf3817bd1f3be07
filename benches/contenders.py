"""Times one Python tool on one workload, in a process of its own.

Usage: contenders.py TOOL KIND FOLDER. It reads the folder's data and options, and writes `result`
(seconds and peak megabytes) and, for a path, `coef`. Each function prepares the input as its tool
likes it best, and returns the call to time.
"""

from __future__ import annotations

import json
import re
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Call = Callable[[], Any]
THREADS = 2
#: Calls are repeated for about this many seconds, and the best time counts.
PATIENCE = 1.5


def path(tool: str, X: Any, y: Any, lambdas: Any, family: str, l1_ratio: float, **_: Any) -> Call:
    if tool == "ours":
        import sparsemetrics as spm

        dense = isinstance(X, np.ndarray)
        return lambda: spm.lasso_path(X, y, family, l1_ratio, lambdas, standardize=dense)
    if tool == "numpy":
        return lambda: X.T @ X
    if tool == "lars":
        from sklearn.linear_model import lars_path

        gram = "auto" if len(X) > X.shape[1] else None
        return lambda: lars_path(
            X, y - y.mean(), Gram=gram, alpha_min=lambdas[-1], method="lasso", max_iter=100_000
        )
    import adelie
    from scipy import sparse

    x = np.asfortranarray(X) if isinstance(X, np.ndarray) else sparse.csc_matrix(X)
    loss = adelie.glm.gaussian if family == "gaussian" else adelie.glm.binomial
    settings = {"alpha": l1_ratio, "lmda_path": lambdas, "early_exit": False, "progress_bar": False}
    matrix = adelie.matrix.dense if isinstance(X, np.ndarray) else adelie.matrix.sparse
    return lambda: adelie.grpnet(
        matrix(x, n_threads=THREADS), loss(y), n_threads=THREADS, **settings
    )


def path_coefficients(tool: str, result: Any, y: Any, lambdas: Any) -> Any:
    """One row for each lambda: the intercept, then the slopes."""
    if tool == "ours":
        return np.column_stack([result.intercept, result.coef])
    if tool == "adelie":
        return np.column_stack([result.intercepts, result.betas.toarray()])
    knots, _, coef = result
    slopes = np.array([np.interp(-lambdas, -knots, row) for row in coef]).T
    return np.column_stack([np.full(len(lambdas), y.mean()), slopes])


def fit(tool: str, X: Any, y: Any, lambdas: Any, family: str, form: str, **_: Any) -> Call:
    """One penalty, the last, through the interface that `form` names."""
    penalty = float(lambdas[-1])
    if tool == "sklearn":
        from sklearn.linear_model import Lasso

        x = np.asfortranarray(X)
        return lambda: Lasso(penalty).fit(x, y)
    import pandas as pd

    import sparsemetrics as spm

    frame = pd.DataFrame(X, columns=[f"v{j}" for j in range(X.shape[1])])
    if form == "scikit-learn":
        from sparsemetrics.sklearn import Lasso as Adapter

        return lambda: Adapter(penalty=penalty).fit(X, y)
    if form == "polars":
        import polars

        inputs = polars.from_pandas(frame), y
    else:
        forms: dict[str, Call] = {
            "C order": lambda: (X, y),
            "Fortran order": lambda: (np.asfortranarray(X), y),
            "float32": lambda: (X.astype(np.float32), y),
            "pandas": lambda: (frame, y),
            "formula": lambda: ("y ~ .", frame.assign(y=y)),
        }
        inputs = forms[form]()
    return lambda: spm.lasso(inputs[0], inputs[1], penalty, family=family)


def validation(tool: str, X: Any, y: Any, lambdas: Any, **_: Any) -> Call:
    if tool == "ours":
        import sparsemetrics as spm

        return lambda: spm.lasso(X, y, penalty=spm.CV(folds=10, lambdas=lambdas))
    from sklearn.linear_model import LassoCV

    return lambda: LassoCV(alphas=lambdas, cv=10).fit(X, y)


def ridge(tool: str, X: Any, y: Any) -> Call:
    lambdas = np.geomspace(1e2, 1e-4, 100)
    if tool == "ours":
        import sparsemetrics as spm

        return lambda: spm.ridge(
            X, y, penalty=spm.CV(folds="loo", lambdas=lambdas), standardize=False
        )
    from sklearn.linear_model import RidgeCV

    return lambda: RidgeCV(alphas=len(y) * lambdas).fit(X, y)


def subsets(tool: str, X: Any, y: Any, all_sizes: bool = True) -> Call:
    import sparsemetrics as spm

    def search() -> None:
        assert spm.best_subset(X, y, "bic", all_sizes=all_sizes).optimal

    return search


def stability(tool: str, X: Any, y: Any) -> Call:
    import sparsemetrics as spm

    return lambda: spm.stability_selection(X, y, q=20, sampling="half")


def double_selection(tool: str, X: Any, y: Any, d: Any) -> Call:
    if tool == "ours":
        import sparsemetrics as spm

        return lambda: spm.double_selection(X, y, d=d)
    import hdmpy

    return lambda: hdmpy.rlassoEffect(X, y, d, method="double selection")


def plan(tool: str, frame: Any) -> Call:
    X, y = frame.drop(columns="literacy"), frame["literacy"].to_numpy()
    if tool == "ours":
        import sparsemetrics as spm

        costs = dict(zip(X.columns, np.geomspace(0.02, 2, X.shape[1]), strict=True))
        return lambda: spm.plan_trial(
            "literacy ~ .", frame, budget=50_000, unit_cost=20, costs=costs
        )
    from sklearn.linear_model import LassoCV

    x = ((X - X.mean()) / X.std()).to_numpy()
    return lambda: [LassoCV().fit(x, y) for _ in X.columns]


def regression(tool: str, frame: Any, formula: str, peer_formula: str) -> Call:
    if tool == "ours":
        import sparsemetrics as spm

        estimator = spm.iv if formula.count("~") > 1 else spm.ols
        return lambda: estimator(formula, frame).se
    import pyfixest

    return lambda: pyfixest.feols(peer_formula, frame, vcov="hetero").se()


def read(folder: Path) -> dict[str, Any]:
    inputs: dict[str, Any] = json.loads((folder / "options.json").read_text())
    inputs |= {file.stem: np.load(file) for file in folder.glob("*.npy")}
    if (folder / "X.npz").exists():
        from scipy import sparse

        inputs["X"] = sparse.load_npz(folder / "X.npz")
    if (folder / "frame.csv").exists():
        import pandas as pd

        inputs["frame"] = pd.read_csv(folder / "frame.csv")
    return inputs


def best_time(call: Call) -> tuple[float, Any]:
    """The first call pays for imports and compiling, so it is repeated unless it is very slow."""
    times: list[float] = []
    while not times or (
        times[0] < 20 * PATIENCE
        and (len(times) < 3 - (times[-1] > PATIENCE) or sum(times[1:]) < PATIENCE)
    ):
        result = None
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result


def main(tool: str, kind: str, folder: Path) -> None:
    warnings.simplefilter("ignore")
    inputs = read(folder)
    seconds, result = best_time(globals()[kind](tool, **inputs))
    peak = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    (folder / "result").write_text(f"{seconds} {int(peak) / 1024}")
    if kind == "path" and tool != "numpy":
        path_coefficients(tool, result, inputs["y"], inputs["lambdas"]).tofile(folder / "coef")


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
