"""Splits one name between policies or param values: NAME.experiment.toml."""

import bisect
import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from policylang.diagnostics import suggest
from policylang.errors import InputError
from policylang.execution import Policy
from policylang.execution.binding import bind_params
from policylang.settings import parse_toml
from policyrun.serving.loading import Contents, Loaded, Watched, digest, mistake_in, read_if_present

SUFFIX = ".experiment.toml"
_BUCKETS = 10_000


class ArmSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)

    policy: str | None = None  # by default, the policy with the experiment's name
    params: dict[str, float | bool] = {}
    share: float | None = Field(default=None, ge=0, le=1)


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)

    version: Literal[1] = 1
    salt: str = Field(min_length=1)
    arms: dict[str, ArmSettings] = Field(min_length=2)  # the first is the control

    @model_validator(mode="after")
    def _shares_add_up(self) -> Self:
        control, *others = (arm.share for arm in self.arms.values())
        if None in others:
            raise ValueError("every arm but the first, which takes the rest, needs a `share`")
        buckets = [(share or 0) * _BUCKETS for share in others]
        if any(abs(count - round(count)) > 1e-6 for count in buckets):
            raise ValueError("a share is a multiple of 0.0001")
        rest = _BUCKETS - round(sum(buckets))
        if rest < 0 or (control is not None and round(control * _BUCKETS) != rest):
            raise ValueError("the shares must add up to 1")
        return self

    def buckets(self) -> list[str]:
        """Each arm grows from a starting point of its own: it keeps its units, and takes more from the control."""
        control, *others = self.arms
        owners = [control] * _BUCKETS
        starts = [position * _BUCKETS // len(others) for position in range(len(others) + 1)]
        wanted = {name: round((self.arms[name].share or 0) * _BUCKETS) for name in others}
        for name, start, stop in zip(others, starts, starts[1:], strict=False):
            own = min(wanted[name], stop - start)
            owners[start : start + own] = [name] * own
            wanted[name] -= own
        # An arm that has outgrown its own stretch takes from the far ends of the others', which they need last.
        spare = sorted(range(_BUCKETS), key=lambda bucket: starts[bisect.bisect(starts, bucket) - 1] - bucket)
        for name in others:
            for bucket in [bucket for bucket in spare if owners[bucket] == control][: wanted[name]]:
                owners[bucket] = name
        return owners


class WatchedExperiment(Watched[Settings]):
    def _read(self) -> Contents:
        return {self.path: read_if_present(self.path)}

    def _build(self, contents: Contents) -> Settings:
        return parse_toml(Settings, contents[self.path] or b"", self.path)


@dataclass(frozen=True, slots=True)
class Arm:
    """What serves a request. Outside an experiment, it has no name."""

    policy: Policy
    policy_name: str
    version: str
    name: str | None = None
    shares: Mapping[str, float] = field(default_factory=dict)  # of all the arms
    params: Mapping[str, Any] = field(default_factory=dict)
    foreign: frozenset[str] = frozenset()  # the params and contexts that only other arms know

    def own(self, values: Any) -> Any:
        if not self.foreign or not isinstance(values, Mapping):
            return values
        return {name: value for name, value in values.items() if name not in self.foreign}


class Experiment:
    def __init__(self, path: Path, settings: Settings, policies: Mapping[str, Loaded]) -> None:
        """Raises PolicyError if an arm does not fit the policies."""
        self.settings = settings
        names = {arm: given.policy or path.name.removesuffix(SUFFIX) for arm, given in settings.arms.items()}
        for arm, name in names.items():
            if name not in policies:
                raise mistake_in(
                    path, f"the arm `{arm}` needs the policy `{name}`, which is not loaded", suggest(name, policies)
                )
        known = {arm: _settable(policies[name].policy) for arm, name in names.items()}
        owners = settings.buckets()
        shares = {arm: owners.count(arm) / _BUCKETS for arm in names}
        self.arms: dict[str, Arm] = {}
        for arm, name in names.items():
            loaded, params = policies[name], settings.arms[arm].params
            try:
                bind_params(params, loaded.policy.program.declared)
            except InputError as error:
                raise mistake_in(path, f"in the arm `{arm}`, {error.problem}") from None
            version = (
                digest([loaded.version.encode(), json.dumps(params, sort_keys=True).encode()])
                if params
                else loaded.version
            )
            foreign = frozenset().union(*known.values()) - known[arm]
            self.arms[arm] = Arm(loaded.policy, name, version, arm, shares, params, foreign)
        self._buckets = [self.arms[owner] for owner in owners]
        control = next(iter(self.arms.values()))
        self.outside = Arm(
            control.policy, control.policy_name, control.version, None, {}, control.params, control.foreign
        )

    def arm(self, unit: str | None) -> Arm:
        """A request with no unit is served like the control, and is in no arm."""
        if unit is None:
            return self.outside
        hashed = hashlib.sha256(f"{self.settings.salt}\0{unit}".encode(errors="surrogatepass")).digest()
        return self._buckets[int.from_bytes(hashed[:8], "big") % _BUCKETS]


def _settable(policy: Policy) -> frozenset[str]:
    return frozenset(name for name, item in policy.program.declared.items() if item.role != "signal")
