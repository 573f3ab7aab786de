import os
import tracemalloc
from concurrent.futures import Executor

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import symeq

GENERATOR = np.random.default_rng(0)
K, Y = GENERATOR.normal(size=(25, 60)), GENERATOR.normal(size=25)


@pytest.fixture(scope="module")
def client():
    # Compiled here first, so that the workers find the kernels in the cache.
    symeq.best_subsets(K, Y, 3)
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        yield client


def table(rows):
    generator = np.random.default_rng(1)
    a, b = generator.normal(size=(2, rows))
    return pd.DataFrame({"a": a, "b": b, "y": 2 * a - a * b + 0.1 * generator.normal(size=rows), "site": "north"})


def test_a_cluster_gives_the_same_subsets_even_if_a_worker_dies(client, tmp_path):
    marker, executor = tmp_path / "died", client.get_executor(pure=False)

    class Failing(Executor):
        """Kills the first worker that it reaches in the second wave."""

        waves = 0

        def map(self, function, items):
            self.waves += 1
            doomed = self.waves == 2

            def run(item):
                if doomed and not marker.exists():
                    marker.touch()
                    os._exit(1)
                return function(item)

            return executor.map(run, items)

    assert symeq.best_subsets(K, Y, 7, executor=Failing()) == symeq.best_subsets(K, Y, 7)
    assert marker.exists()


def test_a_cluster_gives_the_same_fit(client):
    basis = [f"x{column}" for column in range(60)]
    here, there = (symeq.fit(K, Y, basis=basis, max_terms=7, executor=each) for each in (None, client.get_executor()))
    assert (there.expr, there.probability, there.search.work) == (here.expr, here.probability, here.search.work)


def test_a_dask_frame_gives_what_the_frame_in_memory_does(client):
    frame = table(5000).assign(weight=np.linspace(1, 2, 5000))
    frame.loc[[3, 4000], "a"] = np.nan
    here = symeq.fit(frame, "y", weights="weight")
    there = symeq.fit(dd.from_pandas(frame, npartitions=4), "y", weights="weight")
    assert (there.terms, there.rows, there.rows_left_out) == (here.terms, 4998, 2)
    assert there.coefficients == pytest.approx(here.coefficients, rel=1e-12)
    assert there.covariance == pytest.approx(here.covariance, rel=1e-9)
    with pytest.raises(symeq.SymeqError, match="must be the name"):
        symeq.fit(dd.from_pandas(frame, npartitions=4), frame["y"])


def test_a_memory_mapped_array_is_never_copied(tmp_path, monkeypatch):
    np.save(tmp_path / "rows.npy", table(1_500_000)[["a", "b", "y"]].to_numpy())
    rows = np.load(tmp_path / "rows.npy", mmap_mode="r")
    symeq.fit(rows[:100, :2], rows[:100, 2])
    monkeypatch.setattr("symeq.parallel.thread_count", lambda: 1)
    peaks = []
    for count in (300_000, 1_500_000):
        tracemalloc.start()
        assert str(symeq.fit(rows[:count, :2], rows[:count, 2]).terms) == "(x0, x0*x1)"
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 1_200_000  # A byte for each extra row.
