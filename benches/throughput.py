"""Replications per second, streamed cross-validation, and memory over many fits.

python benches/throughput.py {replications,stream,memory}. Memory is read as Linux reports it.
"""

from __future__ import annotations

import argparse
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

import sparsemetrics as spm
from timing import megabytes

CHUNK, COLUMNS = 100_000, 100


def rate(design: Any, estimator: Callable[[spm.Draw], Any], reps: int, workers: int) -> float:
    """The best of two runs, on one core a worker, with draws and scoring but not start-up."""
    times = []
    for size in (2 * workers, reps, reps):
        start = time.perf_counter()
        table = spm.simulate(design, estimator, size, threads=workers)
        times.append(time.perf_counter() - start)
        assert not table.failures(), table.failures()
    return reps / min(times[1:])


def replications() -> None:
    import hdmpy
    from sklearn.linear_model import LassoCV

    def peer_effect(s: spm.Draw) -> float:
        found = hdmpy.rlassoEffect(s.X, s.y, s.d, method="double selection")
        return float(np.ravel(found["alpha"])[0])

    warnings.simplefilter("ignore")
    print("| Replications per second | Peer | One worker | Ratio | Two workers | Gain |")
    print("|---" * 6 + "|")
    studies: list[tuple[str, Any, Callable[[spm.Draw], Any], Callable[[spm.Draw], Any], int]] = [
        (
            "Double selection, 100 x 200, against hdmpy",
            spm.designs.many_controls(100, 200),
            lambda s: spm.double_selection(s.X, s.y, d=s.d),
            peer_effect,
            3000,
        ),
        (
            "Cross-validated lasso, 120 x 100, against `LassoCV`",
            spm.designs.sparse_linear(120, 100),
            lambda s: spm.lasso(s.X, s.y),
            lambda s: LassoCV(cv=10).fit(s.X, s.y),
            300,
        ),
    ]
    for name, design, ours, theirs, reps in studies:
        peer = rate(design, theirs, 10, 1)
        one, two = (rate(design, ours, reps, workers) for workers in (1, 2))
        figures = f"{peer:.1f} | {one:,.0f} | {one / peer:.0f}x | {two:,.0f} | {two / one:.2f}x"
        print(f"| {name} | {figures} |", flush=True)


def frames(rows: int) -> Iterator[pd.DataFrame]:
    rng, design = np.random.default_rng(0), spm.designs.sparse_linear(CHUNK, COLUMNS, n_test=0)
    for _ in range(rows // CHUNK):
        sample = design(rng)
        yield pd.DataFrame(sample.X, copy=False).add_prefix("x").assign(y=sample.y)


def stream() -> None:
    start = time.perf_counter()
    fit = spm.lasso(spm.Moments.from_frames(frames(10_000_000), "y"))
    seconds, peak = time.perf_counter() - start, megabytes("VmHWM")
    print(f"{fit.nobs:,} x {COLUMNS}: {seconds:.1f} s with the draws, peak {peak:.0f} MB")
    streamed = spm.lasso(spm.Moments.from_frames(frames(500_000), "y"))
    held = spm.lasso("y ~ .", pd.concat(frames(500_000)), spm.CV(np.arange(500_000) % 10))
    gap = (streamed.coef - held.coef).abs().max()
    print(f"500,000 rows: same selection {streamed.selected == held.selected}, gap {gap:.0e}")


def memory() -> None:
    rng, design = np.random.default_rng(0), spm.designs.many_controls(50, 10)
    fits: list[Callable[[spm.Draw], Any]] = [
        lambda s: spm.double_selection(s.X, s.y, d=s.d).estimate,
        lambda s: spm.lasso(s.X, s.y, "plugin").post,
        lambda s: spm.lasso(s.X, s.y, 0.1).selected,
        lambda s: spm.ridge(s.X, s.y, 0.1).selected,
        lambda s: spm.lasso(s.X, s.y, spm.CV(3)).selected,
    ]
    for done in range(1, 100_001):
        fits[done % len(fits)](design(rng))
        if done in (1000, 10_000, 50_000, 100_000):
            print(f"After {done:,} fits: {megabytes('VmRSS'):.1f} MB", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (replications, stream, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parts[parser.parse_args().part]()
