import os

import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import sparsemetrics as spm


@pytest.fixture(scope="module")
def _cluster():
    local = {"host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster, Client(cluster):
        yield


pytestmark = pytest.mark.usefixtures("_cluster")


def test_moments_of_a_dask_frame():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(1003, 4)), columns=list("abcy"))
    data["y"] += data["a"]
    fit = spm.lasso(spm.Moments.from_frames(dd.from_pandas(data, npartitions=11), "y"))
    held = spm.lasso("y ~ .", data, spm.CV(np.arange(1003) % 10))
    np.testing.assert_allclose(fit.cv.mean, held.cv.mean, rtol=1e-9)


def test_a_simulation_survives_the_loss_of_a_worker(tmp_path):
    design, marker, client = spm.designs.many_controls(60, 20), tmp_path / "died", os.getpid()

    def pds(s):
        if s.y[0] > 2 and os.getpid() != client and not marker.exists():
            marker.touch()
            os._exit(1)
        return spm.double_selection(s.X, s.y, d=s.d)

    with joblib.parallel_config(backend="dask"):
        table = spm.simulate(design, pds, 100)
    assert marker.exists()
    pd.testing.assert_frame_equal(table, spm.simulate(design, pds, 100, n_jobs=1), check_exact=True)
