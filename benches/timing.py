"""Times one Python tool on one workload, in a process of its own.

Usage: timing.py TOOL KIND FOLDER [FORM ...]. It reads the folder's data and options, and writes
`result`, with a line of figures for each form as in `runner.Timing`, and for a path, `coef`.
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
#: A first call of more seconds than this is not repeated.
VERY_SLOW = 20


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


def best_time(call: Call, patience: float = 1.5) -> tuple[float, Any]:
    """The best of about `patience` seconds of calls, after one that pays for imports."""
    times: list[float] = []
    spent = 0.0
    while not times or (
        times[0] < VERY_SLOW and (len(times) < 3 - (times[-1] > patience) or spent < patience)
    ):
        result = None
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
        spent += times[-1] if len(times) > 1 else 0
    return min(times), result


def megabytes(field: str) -> float:
    """This process's memory: now for "VmRSS", and at its peak for "VmHWM"."""
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def main(tool: str, kind: str, folder: Path, forms: list[str]) -> None:
    warnings.simplefilter("ignore")
    inputs, lines = read(folder), []
    contender = __import__("ours" if tool == "ours" else "peers")
    for form in forms or [tool]:
        seconds, result = best_time(getattr(contender, kind)(form, **inputs), inputs["patience"])
        unpack = contender.unpacking(form, **inputs) if tool == "ours" else None
        figures = seconds, megabytes("VmHWM"), best_time(unpack, 0.1)[0] if unpack else 0
        lines.append(" ".join(map(str, figures)) + "\n")
    (folder / "result").write_text("".join(lines))
    if kind == "path" and tool != "numpy":
        contender.coefficients(tool, result, inputs).tofile(folder / "coef")


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], Path(sys.argv[3]), sys.argv[4:])
