"""A declarative language for ranking policies: text in, compiled policy out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from policylang.errors import InputError, PolicyError

if TYPE_CHECKING:
    from policylang.execution import Explanation, Policy, Ranking, Unmet, compile, load

__all__ = ["Explanation", "InputError", "Policy", "PolicyError", "Ranking", "Unmet", "compile", "load"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that checking a policy never waits for Numba.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module("policylang.execution"), name)
    return globals()[name]
