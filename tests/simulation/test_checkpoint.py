import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import sparsemetrics as spm

DYING = """
import itertools, os, sys
import sparsemetrics as spm
calls = itertools.count()
draw = lambda rng: os._exit(9) if next(calls) == 150 else rng.normal()
spm.simulate(draw, {"m": float}, 300, n_jobs=1, checkpoint=sys.argv[1])
"""


def run(folder, reps=300, draw=lambda rng: rng.normal(), estimators=None, **options):
    return spm.simulate(
        draw, estimators or {"m": float}, reps, n_jobs=1, checkpoint=folder, **options
    )


def test_a_killed_run_resumes(tmp_path):
    assert subprocess.run([sys.executable, "-c", DYING, tmp_path], timeout=120).returncode == 9
    stored, calls = len(pd.read_parquet(tmp_path)), []
    resumed = run(tmp_path, draw=lambda rng: calls.append(1) or rng.normal())
    assert stored > 0
    assert len(calls) == 300 - stored + -(-stored // 20)
    pd.testing.assert_frame_equal(resumed, run(None), check_exact=True)
    assert sorted(pd.read_parquet(tmp_path)["replication"]) == list(range(300))
    pd.testing.assert_frame_equal(run(tmp_path, 7), run(None, 7))


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 1},
        {"truth": 0},
        {"draw": lambda rng: rng.normal(1)},
        {"estimators": {"m": lambda x: 2 * x}},
        {"estimators": {"other": float}},
    ],
)
def test_another_run_is_refused(tmp_path, change):
    run(tmp_path, 10)
    with pytest.raises(ValueError, match="different run"):
        run(tmp_path, 20, **change)
    assert len(pd.read_parquet(tmp_path)) == 10


def write_format_one(folder, version=1):
    """A fixed recipe, apart from the package's writer. It changes only with the format."""
    empty = "se lower upper truth selected n_selected true_selected false_selected prediction_error"
    columns = {
        "replication": [0, 1],
        "estimator": ["m", "m"],
        "term": ["estimate", None],
        "estimate": [4.0, np.nan],
        **{name: [np.nan, np.nan] for name in empty.split()},
        "warning": pa.array([None, None], pa.string()),
        "error": [None, "MemoryError: stored"],
    }
    stamp = {"format": version, "seed": 0, "estimators": ["m"], "terms": None, "level": 0.95}
    table = pa.table(columns, metadata={"sparsemetrics": json.dumps(stamp)})
    pq.write_table(table, folder / "part-000000000000.parquet")


def test_format_one_is_read_and_others_are_refused(tmp_path):
    write_format_one(tmp_path)
    with pytest.warns(spm.SparsemetricsWarning, match="MemoryError: stored"):
        np.testing.assert_array_equal(run(tmp_path, 3, lambda _: 4)["estimate"], [4, np.nan, 4])
    write_format_one(tmp_path, 2)
    with pytest.raises(ValueError, match="has format 2"):
        run(tmp_path)
    (tmp_path / "part-000000000000.parquet").write_bytes(b"PAR1")
    with pytest.raises(ValueError, match="cannot be read"):
        run(tmp_path)
