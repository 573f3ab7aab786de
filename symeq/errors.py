"""The exceptions and the warning that symeq raises."""

import sys
import warnings
from typing import Any


class SymeqError(Exception):
    """The base of every error that symeq raises."""


class InputError(SymeqError, ValueError):
    """The data or an option cannot be used. The message gives the cause and a remedy."""


class SimulationError(SymeqError):
    """A simulated system blew up at `time`. `path` holds its states at `times`, the requested times before."""

    def __init__(self, time: float, times: Any, path: Any) -> None:
        super().__init__(time, times, path)
        self.time, self.times, self.path = time, times, path

    def __str__(self) -> str:
        return f"The solution blows up or is undefined at t = {self.time:.10g}. This error's `path` leads up to it."


class SymeqWarning(UserWarning):
    """The result stands, but something about it needs the user's attention."""


def warn(message: str) -> None:
    """Issue a `SymeqWarning` that points at the user's own line."""
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and frame.f_globals.get("__name__", "").startswith("symeq."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, SymeqWarning, stacklevel=level)
