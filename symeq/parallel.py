"""Where chunks of work run, and when they must stop."""

import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

import numba

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def thread_count() -> int:
    """All the cores this process may use, unless NUMBA_NUM_THREADS says otherwise."""
    return int(numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


@dataclass(frozen=True)
class Runner:
    """An executor (threads when None) and a deadline on the monotonic clock."""

    executor: Executor | None = None
    deadline: float = math.inf

    @classmethod
    def within(cls, time_limit: float | None, executor: Executor | None = None) -> "Runner":
        return cls(executor, math.inf if time_limit is None else time.monotonic() + time_limit)

    @property
    def expired(self) -> bool:
        return time.monotonic() >= self.deadline

    def map(self, function: Callable[[Item], Outcome], items: Sequence[Item]) -> list[Outcome]:
        """The outcomes in the order of the items."""
        if len(items) <= 1:
            return [function(item) for item in items]
        if self.executor is not None:
            return list(self.executor.map(function, items))
        # A pool per call, rather than a shared one, survives forks and concurrent callers.
        abandoned = threading.Event()
        threads = min(thread_count(), len(items))
        with ThreadPoolExecutor(threads, initializer=setattr, initargs=(_worker, "abandoned", abandoned)) as pool:
            try:
                return list(pool.map(function, items))
            finally:
                abandoned.set()


_worker = threading.local()


def stop_if_abandoned() -> None:
    """For long items to call now and then: Ctrl-C reaches only the main thread, which then waits for them."""
    if hasattr(_worker, "abandoned") and _worker.abandoned.is_set():
        raise CancelledError


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  (its own BLAS must be loaded before the controller looks)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


_blas_lock = threading.Lock()
_blas_limits: list[Any] = []


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS to one thread, which would otherwise fight symeq's own threads over small matrices."""
    # The setting is global, so concurrent callers share one limit and the last to leave lifts it.
    with _blas_lock:
        _blas_limits.append(_blas_limits[0] if _blas_limits else _blas().limit(limits=1))
    try:
        yield
    finally:
        with _blas_lock:
            limit = _blas_limits.pop()
            if not _blas_limits:
                limit.restore_original_limits()
