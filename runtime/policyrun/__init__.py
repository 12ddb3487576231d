"""Everything that uses compiled policies: the runner and its service, work on tables, and the command line."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from policyrun.offline.signals.storage import load_state, save_state
    from policyrun.serving.runner import Runner, UnknownPolicyError

__all__ = ["Runner", "UnknownPolicyError", "load_state", "save_state"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `policyc check` never waits for Numba.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    home = "offline.signals.storage" if name.endswith("_state") else "serving.runner"
    return getattr(import_module(f"policyrun.{home}"), name)
