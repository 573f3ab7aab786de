"""Find the equation behind measured data, as a sympy expression, and say how sure it is."""

import importlib.util
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from symeq.api import *  # noqa: F403
else:
    # The names load on first use, so that importing symeq, or one part of it, costs next to nothing.

    def __getattr__(name: str) -> object:
        # `from symeq import part` asks here before it imports the part, which the names themselves may need.
        if importlib.util.find_spec(f"symeq.{name}") is not None:
            return importlib.import_module(f"symeq.{name}")
        return getattr(importlib.import_module("symeq.api"), name)

    def __dir__() -> list[str]:
        return __getattr__("__all__")
