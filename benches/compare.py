"""Runs each workload with us and with its peers, and prints a Markdown table."""

from __future__ import annotations

import argparse
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import io, sparse, special

from workloads import WORKLOADS, Workload

HERE = Path(__file__).resolve().parent
PEERS = HERE.parent / ".peers"
R_TOOLS = ("glmnet", "leaps", "stabs", "fixest")
#: A peer that needs more seconds than this is left out.
TIME_LIMIT = 200


class Timing(NamedTuple):
    tool: str
    seconds: float
    megabytes: float
    kkt: float | None


def prepare(workload: Workload) -> dict[str, Any]:
    """The data, with 100 penalties from the largest useful one down to the workload's share."""
    inputs, options = workload.make(), workload.options
    if "share" in options:
        y = inputs["y"]
        if options.get("family") != "binomial":
            # At unit variance, every tool means the same by an elastic net's penalty.
            y = inputs["y"] = y / y.std()
        top = np.abs(inputs["X"].T @ (y - y.mean())).max() / len(y) / options["l1_ratio"]
        inputs["lambdas"] = top * np.geomspace(1, options["share"], 100)
    return inputs


def write(folder: Path, inputs: dict[str, Any], options: dict[str, Any]) -> None:
    """Each input once for Python and once for R."""
    (folder / "options.json").write_text(json.dumps(options))
    (folder / "options.dcf").write_text(
        "".join(f"{k}: {v}\n" for k, v in ({"version": 1} | options).items())
    )
    for name, value in inputs.items():
        if isinstance(value, np.ndarray):
            np.save(folder / name, value)
            value.T.tofile(folder / f"{name}.bin")
        elif isinstance(value, sparse.csc_array):
            sparse.save_npz(folder / name, value)
            io.mmwrite(folder / f"{name}.mtx", value)
        else:
            value.to_csv(folder / f"{name}.csv", index=False)


def violation(coef: Any, inputs: dict[str, Any], options: dict[str, Any]) -> float:
    """The worst violation of an optimality condition along a path, as a share of lambda."""
    X, y, share, worst = inputs["X"], inputs["y"], options["l1_ratio"], 0.0
    for lambda_, (intercept, *rest) in zip(
        inputs["lambdas"], coef.reshape(-1, X.shape[1] + 1), strict=False
    ):
        slopes = np.array(rest)
        index = X @ slopes + intercept
        residuals = y - (special.expit(index) if options["family"] == "binomial" else index)
        pull = X.T @ residuals / len(y) / lambda_ - (1 - share) * slopes
        worst = max(
            worst,
            np.where(
                slopes == 0, np.abs(pull) - share, np.abs(pull - share * np.sign(slopes))
            ).max(),
        )
    return worst


def run(tool: str, workload: Workload, inputs: dict[str, Any], folder: Path) -> Timing | None:
    python = PEERS / "adelie/bin/python" if tool == "adelie" else sys.executable
    command = (
        [PEERS / "r/bin/Rscript", HERE / "contenders.R"]
        if tool in R_TOOLS
        else [python, HERE / "contenders.py"]
    )
    (folder / "coef").unlink(missing_ok=True)
    try:
        subprocess.run(
            [*map(str, command), tool, workload.kind, str(folder)], check=True, timeout=TIME_LIMIT
        )
    except subprocess.TimeoutExpired:
        print(f"{tool} did not finish {workload.name} in {TIME_LIMIT} s", file=sys.stderr)
        return None
    seconds, megabytes = map(float, (folder / "result").read_text().split())
    kkt = (
        violation(np.fromfile(folder / "coef"), inputs, workload.options)
        if (folder / "coef").exists()
        else None
    )
    return Timing(tool, seconds, megabytes, kkt)


def cells(timing: Timing) -> list[str]:
    seconds = timing.seconds
    time = f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"
    return [time, "" if timing.kkt is None else f"{timing.kkt:.0e}", f"{timing.megabytes:.0f}"]


def row(workload: Workload) -> str:
    inputs = prepare(workload)
    with tempfile.TemporaryDirectory() as name:
        write(Path(name), inputs, workload.options)
        ours, *others = (
            run(tool, workload, inputs, Path(name)) for tool in ("ours", *workload.peers)
        )
    assert ours is not None
    peers = sorted(
        (other for other in others if other and other.tool != "numpy"),
        key=lambda other: other.seconds,
    )
    if not peers:
        return f"| {' | '.join([workload.name, *cells(ours), 'none', *[''] * 5])} |"
    ratio = peers[0].seconds / ours.seconds
    verdict = f"{workload.target:g}x, {'met' if ratio >= workload.target else 'missed'}"
    for floor in (other for other in others if other and other.tool == "numpy"):
        multiple = ours.seconds / floor.seconds
        met = multiple <= 1.15 or ratio >= max(workload.target, 2)
        verdict = f"2x or 1.15 of `X.T @ X` (at {multiple:.2f}), {'met' if met else 'missed'}"
    figures = [
        workload.name,
        *cells(ours),
        peers[0].tool,
        *cells(peers[0]),
        f"{ratio:,.1f}x",
        verdict,
    ]
    return f"| {' | '.join(figures)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "pattern", nargs="?", default="", help="run the workloads whose name matches"
    )
    pattern = parser.parse_args().pattern
    header = [
        "Workload",
        "Ours",
        "KKT",
        "MB",
        "Fastest peer",
        "Its time",
        "KKT",
        "MB",
        "Ratio",
        "Target",
    ]
    print(f"| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for workload in WORKLOADS:
        if re.search(pattern, workload.name):
            try:
                print(row(workload), flush=True)
            except FileNotFoundError as error:
                print(f"Skipped {workload.name}: {error}", file=sys.stderr)


if __name__ == "__main__":
    main()
