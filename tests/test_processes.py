import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import symeq
from symeq.testing import random_polynomial


def fitted(seed):
    case = random_polynomial(seed, terms=2)
    return symeq.fit(case.X, case.y).expr


def test_concurrent_fits_agree_and_leave_blas_as_it_was():
    expected = list(map(fitted, range(6)))
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(3) as pool:
        before = threadpool_info()
        assert list(pool.map(fitted, range(6))) == expected
        assert threadpool_info() == before


@pytest.mark.parametrize("method", sorted({"fork", "spawn"} & set(multiprocessing.get_all_start_methods())))
def test_fits_in_worker_processes(method):
    expected = fitted(0)
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        assert pool.submit(fitted, 0).result(timeout=120) == expected


def test_ctrl_c_stops_an_endless_search(ctrl_c):
    generator = np.random.default_rng(0)
    K, y = generator.normal(size=(30, 300)), generator.normal(size=30)
    symeq.best_subsets(K, y, 3)
    threads = threading.active_count()
    interrupt = threading.Timer(0.5, signal.raise_signal, [signal.SIGINT])
    interrupt.start()
    with pytest.raises(KeyboardInterrupt):
        symeq.best_subsets(K, y, 20)
    interrupt.join()
    assert threading.active_count() <= threads


def test_it_works_where_no_cache_can_be_written(tmp_path):
    package = shutil.copytree(
        Path(symeq.__file__).parent, tmp_path / "symeq", ignore=shutil.ignore_patterns("__pycache__")
    )
    # A file where a folder should be stops even root from writing there.
    for folder in [package, *filter(Path.is_dir, list(package.rglob("*")))]:
        (folder / "__pycache__").touch()
    blocked = str(package / "__pycache__")
    environment = os.environ | {"HOME": blocked, "XDG_CACHE_HOME": blocked, "NUMBA_CACHE_DIR": blocked}
    code = "import symeq; print(symeq.__file__, symeq.best_subsets([[1, 0], [0, 1]], [3, 4])[1][0][0])"
    output = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=environment, text=True)
    assert output.strip() == f"{package / '__init__.py'} (1,)"
    assert not list(tmp_path.rglob("*.nbi"))


def test_no_extra_is_loaded_until_it_is_used():
    extras = {"matplotlib", "sklearn", "dask", "pandas", "hypothesis"}
    code = f"import sys, symeq; symeq.fit; print({extras} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
