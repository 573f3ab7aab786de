"""A progress bar for work that outlasts a few seconds, on a terminal or in a notebook.

Wrap the work in `with progress("Forecasting", total=24, unit="steps"):` and call `advance(1, "steps")` as it
goes. Only the outermost bar shows. Work in other units, such as the searches inside, keeps its clock running.
"""

import math
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

_QUIET_SECONDS = 3.0


@dataclass
class _Task:
    label: str
    total: float | None
    unit: str
    done: float = 0
    started: float = field(default_factory=time.monotonic)
    bar: Any = None


_current = threading.local()


def _is_watched() -> bool:
    # Bars from a pool's threads would overwrite each other.
    if threading.current_thread() is not threading.main_thread():
        return False
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


@contextmanager
def progress(label: str, total: float | None = None, unit: str = "models") -> Iterator[None]:
    """Without a finite `total`, it shows a count. Setting TQDM_DISABLE=1 hides it."""
    if getattr(_current, "task", None) is not None or not _is_watched():
        yield
        return
    task = _current.task = _Task(label, None if total == math.inf else total, unit)
    try:
        yield
    finally:
        _current.task = None
        if task.bar is not None:
            task.bar.close()


def advance(amount: float = 0, unit: str = "models") -> None:
    task = getattr(_current, "task", None)
    if task is None:
        return
    amount = amount if unit == task.unit else 0
    task.done += amount
    if task.bar is not None:
        task.bar.update(amount)
    elif time.monotonic() - task.started >= _QUIET_SECONDS:
        from tqdm import tqdm

        task.bar = tqdm(
            desc=task.label,
            total=task.total,
            initial=task.done,
            unit=f" {task.unit}",
            unit_scale=task.unit == "models",
            miniters=0,
            leave=False,
        )
