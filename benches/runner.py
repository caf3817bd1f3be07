"""Runs a workload with us and with each of its peers, every tool in a process of its own."""

from __future__ import annotations

import argparse
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import io, sparse, special

HERE = Path(__file__).resolve().parent
PEERS = HERE.parent / ".peers"
R_TOOLS = ("glmnet", "leaps", "stabs", "fixest")
#: A peer that needs more seconds than this is left out.
TIME_LIMIT = 200
#: A time within this multiple of one `X.T @ X` is at the floor.
FLOOR = 1.15


@dataclass(frozen=True)
class Workload:
    name: str
    #: The function of `ours.py`, `peers.py` and `peers.R` that runs it.
    kind: str
    make: Callable[[], dict[str, Any]]
    #: "numpy" stands for `X.T @ X`, which is a floor and no peer.
    peers: tuple[str, ...]
    options: dict[str, Any] = field(default_factory=dict)
    #: The interfaces through which we are called.
    forms: tuple[str, ...] = ("C order",)
    #: The fastest peer's time over ours.
    target: float = 2


class Timing(NamedTuple):
    #: A peer, or one of our interfaces.
    name: str
    seconds: float
    megabytes: float
    kkt: float | None
    #: For a frame, the seconds that a peer needs to make it a matrix.
    unpacking: float = 0.0

    @property
    def text(self) -> str:
        seconds = self.seconds
        return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"


class Race(NamedTuple):
    workload: Workload
    ours: list[Timing]
    fastest: Timing | None
    floor: Timing | None


def prepare(workload: Workload) -> dict[str, Any]:
    """The data, with 100 penalties from the largest useful one down to the workload's share."""
    inputs, options = workload.make(), workload.options
    if "share" in options:
        y = inputs["y"]
        if options["family"] != "binomial":
            # At unit variance, every tool means the same by an elastic net's penalty.
            y = inputs["y"] = y / y.std()
        top = np.abs(inputs["X"].T @ (y - y.mean())).max() / len(y) / (options["l1_ratio"] or 1)
        inputs["lambdas"] = top * np.geomspace(1, options["share"], 100)
    return inputs


def write(folder: Path, inputs: dict[str, Any], options: dict[str, Any]) -> None:
    """Each input once for Python and once for R."""
    (folder / "options.json").write_text(json.dumps(options))
    (folder / "options.dcf").write_text("".join(f"{k}: {v}\n" for k, v in options.items()))
    for name, value in inputs.items():
        if isinstance(value, np.ndarray):
            np.save(folder / name, value)
            (folder / f"{name}.bin").write_bytes(value.tobytes("F"))
        elif isinstance(value, sparse.csc_array):
            sparse.save_npz(folder / name, value, compressed=False)
            io.mmwrite(folder / f"{name}.mtx", value)
        else:
            value.to_csv(folder / f"{name}.csv", index=False)


def violation(coef: Any, inputs: dict[str, Any], options: dict[str, Any]) -> float:
    """The worst violation of an optimality condition along a path, as a share of lambda."""
    X, y, share, worst = inputs["X"], inputs["y"], options["l1_ratio"], 0.0
    for lambda_, row in zip(inputs["lambdas"], coef.reshape(-1, X.shape[1] + 1), strict=False):
        index, slopes = X @ row[1:] + row[0], row[1:]
        residuals = y - (special.expit(index) if options["family"] == "binomial" else index)
        pull = X.T @ residuals / len(y) / lambda_ - (1 - share) * slopes
        gaps = np.where(slopes == 0, np.abs(pull) - share, np.abs(pull - share * np.sign(slopes)))
        worst = max(worst, gaps.max())
    return worst


def run(tool: str, workload: Workload, folder: Path, checked: Any) -> list[Timing]:
    """`checked` holds the inputs if the optimality conditions are to be measured."""
    python = PEERS / "adelie/bin/python" if tool == "adelie" else sys.executable
    program = (
        [PEERS / "r/bin/Rscript", HERE / "peers.R"]
        if tool in R_TOOLS
        else [python, HERE / "timing.py"]
    )
    forms = workload.forms if tool == "ours" else ()
    (folder / "coef").unlink(missing_ok=True)
    try:
        command = [*map(str, program), tool, workload.kind, str(folder), *forms]
        subprocess.run(command, check=True, timeout=TIME_LIMIT)
    except subprocess.TimeoutExpired:
        print(f"{tool} did not finish {workload.name} in {TIME_LIMIT} s", file=sys.stderr)
        return []
    kkt = None
    if checked and (folder / "coef").exists():
        kkt = violation(np.fromfile(folder / "coef"), checked, workload.options)
    lines = [line.split() for line in (folder / "result").read_text().splitlines()]
    return [
        Timing(name, float(seconds), float(megabytes), kkt, *map(float, rest))
        for name, (seconds, megabytes, *rest) in zip(forms or [tool], lines, strict=True)
    ]


def races(workloads: Sequence[Workload], patience: float, *, kkt: bool) -> Iterator[Race]:
    """Those that the command line asks for. Each call is repeated for `patience` seconds."""
    parser = argparse.ArgumentParser()
    parser.add_argument("pattern", nargs="?", default="", help="of the workloads' names")
    parser.add_argument("--reuse", action="store_true", help="take peers' times from earlier runs")
    asked, store = parser.parse_args(), PEERS / "times.json"
    known = json.loads(store.read_text()) if store.exists() else {}
    for workload in (w for w in workloads if re.search(asked.pattern, w.name)):
        try:
            inputs = prepare(workload)
        except FileNotFoundError as error:
            print(f"Skipped {workload.name}: {error}", file=sys.stderr)
            continue
        with tempfile.TemporaryDirectory() as name:
            folder, checked = Path(name), inputs if kkt else None
            write(folder, inputs, workload.options | {"patience": patience})
            ours = run("ours", workload, folder, checked)
            if not (asked.reuse and workload.name in known):
                times = (run(tool, workload, folder, checked) for tool in workload.peers)
                known[workload.name] = [timing for found in times for timing in found]
                store.write_text(json.dumps(known))
        others = sorted((Timing(*row) for row in known[workload.name]), key=lambda t: t.seconds)
        fastest = next((other for other in others if other.name != "numpy"), None)
        yield Race(workload, ours, fastest, next((o for o in others if o.name == "numpy"), None))


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_header(*cells: str) -> None:
    print_row(*cells)
    print("|---" * len(cells) + "|")
