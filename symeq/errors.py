"""The exceptions and the warning that symeq raises."""

import sys
import warnings


class SymeqError(Exception):
    """The base of every error that symeq raises."""


class InputError(SymeqError, ValueError):
    """The data or an option cannot be used. The message gives the cause and a remedy."""


class SymeqWarning(UserWarning):
    """The result stands, but something about it needs the user's attention."""


def warn(message: str) -> None:
    """Issue a `SymeqWarning` that points at the user's own line."""
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and frame.f_globals.get("__name__", "").startswith("symeq."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, SymeqWarning, stacklevel=level)
