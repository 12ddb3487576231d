"""Everything that uses compiled policies: the runner and its service, work on tables, and the command line."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from policyrun.serving.runner import Runner, UnknownPolicyError

__all__ = ["Runner", "UnknownPolicyError"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `policyc check` never waits for Numba.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from policyrun.serving import runner

    return getattr(runner, name)
