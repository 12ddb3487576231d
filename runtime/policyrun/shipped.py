"""The policies that come with the package."""

from pathlib import Path


def shipped_policies() -> Path:
    installed = Path(__file__).with_name("policies")
    return installed if installed.is_dir() else Path(__file__).parents[2] / "policies"  # a checkout keeps them on top
