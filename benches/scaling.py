"""How we scale: import time, two threads against one, memory, and growth with the rows."""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import sparsemetrics as spm
from datasets import DIABETES, RIBOFLAVIN, SQUARE, TALL, simulated
from timing import best_time, megabytes


def import_seconds(statement: str) -> float:
    """In a new process, with compiled bytecode at hand."""
    script = f"import time; t = time.perf_counter(); {statement}; print(time.perf_counter() - t)"
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    run = partial(subprocess.check_output, [sys.executable, "-c", script], env=environment)
    return min(float(run()) for _ in range(7))


def gain(function: Callable[..., Any], data: dict[str, Any], **options: Any) -> float:
    one, two = (
        best_time(partial(function, data["X"], data["y"], threads=threads, **options))[0]
        for threads in (1, 2)
    )
    return one / two


def extra_copies(data: dict[str, Any]) -> float:
    """How far a path raises the peak of memory, in copies of X."""
    Path("/proc/self/clear_refs").write_text("5")
    before = megabytes("VmRSS")
    spm.lasso_path(data["X"], data["y"])
    return float(2**20 * (megabytes("VmHWM") - before) / data["X"].nbytes)


def growth(function: Callable[[Any, Any], Any]) -> float:
    small, large = (simulated(rows, 40, 0.5, 10) for rows in (100_000, 1_000_000))
    return (
        best_time(lambda: function(large["X"], large["y"]))[0]
        / best_time(lambda: function(small["X"], small["y"]))[0]
    )


def main() -> None:
    numpy = import_seconds("import numpy")
    rows: list[tuple[str, Callable[[], float], str]] = [
        ("Extra copies of X: tall path", lambda: extra_copies(TALL()), "none"),
        (
            "Extra copies of X: wide path",
            lambda: extra_copies(simulated(500, 20_000, 0.2, 20)),
            "at most 1",
        ),
        (
            "`import sparsemetrics` over `import numpy`",
            lambda: import_seconds("import sparsemetrics") / numpy,
            "at most 1.5",
        ),
        (
            "The same with `lasso` loaded",
            lambda: import_seconds("from sparsemetrics import lasso") / numpy,
            "at most 1.5",
        ),
        ("Two threads over one: CV, square", lambda: gain(spm.lasso, SQUARE()), "1.7"),
        ("Two threads over one: CV, riboflavin", lambda: gain(spm.lasso, RIBOFLAVIN()), "1.7"),
        (
            "Two threads over one: best subset of 50",
            lambda: gain(spm.best_subset, DIABETES(50)),
            "1.7",
        ),
        (
            "Two threads over one: stability",
            lambda: gain(spm.stability_selection, RIBOFLAVIN(), q=20),
            "1.7",
        ),
        ("Time for ten times the rows: path", lambda: growth(spm.lasso_path), "at most 12"),
        ("Time for ten times the rows: CV", lambda: growth(spm.lasso), "at most 12"),
        (
            "Time for ten times the rows: double selection",
            lambda: growth(lambda X, y: spm.double_selection(X, y, d=np.sin(y))),
            "at most 12",
        ),
    ]
    print("| Measure | Figure | Target |\n|---|---|---|")
    for name, measure, target in rows:
        print(f"| {name} | {measure():.2f} | {target} |", flush=True)


if __name__ == "__main__":
    main()
