"""Hearing Ctrl-C during a LAPACK call, which Python's main thread cannot while it makes the call itself."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial, wraps
from typing import ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Outcome = TypeVar("Outcome")


def interruptible(function: Callable[Arguments, Outcome]) -> Callable[Arguments, Outcome]:
    """Run it on a thread and wait. After Ctrl-C it finishes there unseen, so it must be brief and change nothing."""

    @wraps(function)
    def waited_for(*arguments: Arguments.args, **options: Arguments.kwargs) -> Outcome:
        pool = ThreadPoolExecutor(1)
        try:
            # The context carries numpy's error state.
            return pool.submit(copy_context().run, partial(function, *arguments, **options)).result()
        finally:
            pool.shutdown(wait=False)

    return waited_for
