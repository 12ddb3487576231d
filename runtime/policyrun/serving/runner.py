"""Ranks by name with the policies of a folder, which may be edited while it runs."""

import os
from collections.abc import Collection, Mapping
from numbers import Integral
from pathlib import Path
from typing import Any, Self

from policylang.diagnostics import shorten, suggest
from policylang.errors import InputError
from policylang.execution import Ranking
from policyrun.serving.decisions import DecisionLog
from policyrun.serving.experiments import Arm
from policyrun.serving.folder import Folder, Status, describe

Values = Mapping[str, Any] | None


class UnknownPolicyError(LookupError):
    """Nothing is served under a name. `is_broken` says that its file is there, and has never loaded."""

    def __init__(self, message: str, is_broken: bool = False) -> None:
        super().__init__(message)
        self.is_broken = is_broken


class Runner:
    """Loads a folder on entry, and watches it until exit. It is safe to share between threads.

    With `log`, each ranking is appended to that file, with the columns that the policy read and `log_columns`.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str],
        *,
        log: str | os.PathLike[str] | None = None,
        log_columns: Collection[str] = (),
    ) -> None:
        self._folder = Folder(Path(folder).absolute())
        self._log_path, self._log_columns = log, [log_columns] if isinstance(log_columns, str) else log_columns
        self._log: DecisionLog | None = None
        self._entered = False

    def __enter__(self) -> Self:
        self._folder = Folder(self._folder.path)
        self._log = None if self._log_path is None else DecisionLog(Path(self._log_path).absolute(), self._log_columns)
        try:
            self._folder.start()
        except BaseException:
            self.__exit__()
            raise
        self._entered = True
        return self

    def __exit__(self, *_: object) -> None:
        self._entered = False
        self._folder.stop()
        self._folder.routes = {}
        if self._log:
            self._log.close()

    def rank(
        self,
        name: str,
        candidates: Any,
        k: int | None = None,
        *,
        params: Values = None,
        context: Values = None,
        history: Any = None,
        unit: str | int | None = None,
    ) -> Ranking:
        """As `Policy.rank`. `unit`, such as a user's id, chooses the arm where the name is an experiment."""
        arm = self._folder.routes.get(name)
        if type(arm) is not Arm or self._log:
            call = {"candidates": candidates, "k": k, "params": params, "context": context, "history": history}
            return self.serve(name, self.choose(name, unit), unit, call)
        ranking = arm.policy.rank(candidates, k, params=params, context=context, history=history)
        ranking.policy, ranking.version = name, arm.version
        return ranking

    def choose(self, name: str, unit: str | int | None = None) -> Arm:
        """What would serve a request now."""
        route = self._folder.routes.get(name)
        if route is None:
            raise self._unknown(name)
        return route if isinstance(route, Arm) else route.arm(_unit_text(unit))

    def serve(self, name: str, arm: Arm, unit: str | int | None, call: dict[str, Any]) -> Ranking:
        """Ranks with an arm from `choose`. `call` holds every argument of `Policy.rank`."""
        if arm.foreign or arm.params:
            params = arm.own(call["params"]) or {}
            params = {**params, **arm.params} if isinstance(params, Mapping) else params
            call = call | {"params": params, "context": arm.own(call["context"])}
        ranking = arm.policy.rank(**call)
        ranking.policy, ranking.version, ranking.arm = arm.policy_name, arm.version, arm.name
        if self._log:
            self._log.add(name, arm, _unit_text(unit), call, ranking)
        return ranking

    @property
    def routes(self) -> Mapping[str, Any]:
        return self._folder.routes

    @property
    def ready(self) -> bool:
        """Whether the folder can be read, and every policy and experiment in it has a version that serves."""
        return (
            self._entered
            and not self._folder.error
            and all(status.route or not status.error for status in self._folder.statuses)
        )

    @property
    def dropped_records(self) -> int:
        return self._log.dropped if self._log else 0

    def status(self) -> list[dict[str, Any]]:
        """For each policy and experiment: what serves, and why its file did not load, if it did not."""
        return [_described(status) for status in self._folder.statuses]

    def _unknown(self, name: str) -> Exception:
        if not self._entered:
            return RuntimeError("the runner is not running: use it in a `with` block")
        for status in self._folder.statuses:
            if status.name == name and status.kind == "library":
                return UnknownPolicyError(f"`{name}` has no result, so it is a library, and is not served")
            if status.name == name:
                return UnknownPolicyError(f"the {status.kind} `{name}` has not loaded:\n{status.error}", is_broken=True)
        hint = suggest(shorten(str(name)), self._folder.routes)
        return UnknownPolicyError(f"there is no policy `{shorten(str(name))}`" + (f"; {hint}" if hint else ""))


def _unit_text(unit: Any) -> str | None:
    if unit is not None and (isinstance(unit, bool) or not isinstance(unit, str | Integral)):
        raise InputError(f"a unit is a string or a whole number, not {type(unit).__name__}", "unit")
    return None if unit is None or unit == "" else str(unit)


def _described(status: Status) -> dict[str, Any]:
    return {
        "name": status.name,
        "kind": status.kind,
        "serving": status.route is not None,
        **describe(status.route),
        "error": status.error and str(status.error),
        "diagnostics": [diagnostic.as_json() for diagnostic in status.error.diagnostics] if status.error else [],
    }
