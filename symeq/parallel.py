"""Where chunks of work run, and when they must stop."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, TypeVar

import numba
import numpy as np

from symeq.arrays import Ints

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
Gather = Callable[[Iterable[Outcome]], list[Outcome]]

_LATE, _ABANDONED = 1, 2
_NEVER = np.zeros(1, np.int64)
_worker = threading.local()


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

    def for_at_least(self, seconds: float) -> "Runner":
        return replace(self, deadline=max(self.deadline, time.monotonic() + seconds))

    @property
    def expired(self) -> bool:
        return time.monotonic() >= self.deadline

    def map(
        self, function: Callable[[Item], Outcome], items: Sequence[Item], gather: Gather[Outcome] = list
    ) -> list[Outcome]:
        """The outcomes in the order of the items. `gather` takes them as they come, and may join them."""
        if len(items) <= 1:
            return gather(map(function, items))
        if self.executor is not None:
            return gather(self.executor.map(function, items))
        return self._on_threads(function, items, gather)

    def map_long(self, function: Callable[[Item], Outcome], items: Sequence[Item]) -> list[Outcome]:
        """As `map`, for kernels that watch `stop_signal`. Even a single one runs on a thread, to be stopped."""
        return self.map(function, items) if len(items) > 1 else self._on_threads(function, items, list)

    def _on_threads(
        self, function: Callable[[Item], Outcome], items: Sequence[Item], gather: Gather[Outcome]
    ) -> list[Outcome]:
        signal = np.zeros(1, np.int64)

        def outcomes(futures: deque[Future[Outcome]]) -> Iterator[Outcome]:
            while futures:
                if not signal[0] and self.deadline < math.inf:
                    seconds = min(self.deadline - time.monotonic(), threading.TIMEOUT_MAX)
                    signal[0] = _LATE if wait([futures[0]], seconds).not_done or self.expired else 0
                yield futures.popleft().result()

        # A pool per call, rather than a shared one, survives forks and concurrent callers.
        threads = min(thread_count(), len(items))
        pool = ThreadPoolExecutor(threads, initializer=setattr, initargs=(_worker, "signal", signal))
        try:
            return gather(outcomes(deque(pool.submit(function, item) for item in items)))
        finally:
            signal[0] = _ABANDONED
            pool.shutdown(cancel_futures=True)


def stop_signal() -> Ints:
    """One number for a kernel to watch. It leaves zero when this thread's work is late or no longer wanted."""
    return getattr(_worker, "signal", _NEVER)


def stop_if_abandoned() -> None:
    """For long items to call now and then: Ctrl-C reaches only the main thread, which then waits for them."""
    if stop_signal()[0] == _ABANDONED:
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
