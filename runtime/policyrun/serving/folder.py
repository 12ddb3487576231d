"""Keeps a table of routes in step with a folder. The table is replaced whole, so a request sees one version."""

import os
import threading
import time
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from policylang.errors import PolicyError
from policyrun.serving.experiments import SUFFIX, Arm, Experiment, WatchedExperiment
from policyrun.serving.loading import Watched, WatchedPolicy, log, mistake_in

Route = Arm | Experiment

_POLL = 0.04  # seconds
_GRACE = 2.0  # how long a file may be gone before it counts as deleted


@dataclass(frozen=True)
class Status:
    name: str
    kind: str  # policy, library or experiment
    route: Route | None  # None if no version has ever loaded
    error: PolicyError | None  # of the file as it is now


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.routes: Mapping[str, Route] = {}
        self.statuses: list[Status] = []
        self.error: PolicyError | None = None  # the folder itself cannot be read
        self._files: dict[str, Watched[Any]] = {}
        self._gone_since: dict[str, float] = {}
        self._reloading: dict[str, Future[None]] = {}
        self._experiments: dict[str, Experiment] = {}
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        self._pool = ThreadPoolExecutor(4, "policyrun-load")  # a long compile holds up no other edit
        self._thread = threading.Thread(target=self._watch, name="policyrun-watch", daemon=True)

    def start(self) -> None:
        """Loads everything, then watches."""
        self._discover(self._listing())
        # A first look finds out what a policy depends on, and a second sees that it all held still.
        list(self._pool.map(lambda file: any(file.reload() for _ in range(10)), list(self._files.values())))
        self._publish()
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join()
        self._pool.shutdown(cancel_futures=True)

    def _listing(self) -> set[str]:
        """Hidden names are editors' swap files, and Kubernetes' own folders."""
        with os.scandir(self.path) as entries:
            return {
                e.name for e in entries if e.name.endswith((".policy", SUFFIX)) and e.name[0] != "." and e.is_file()
            }

    def _discover(self, names: set[str]) -> None:
        for name in names - self._files.keys():
            with self._lock:
                self._files[name] = (WatchedExperiment if name.endswith(SUFFIX) else WatchedPolicy)(self.path / name)

    def _watch(self) -> None:
        spent = 0.0
        while not self._stopping.wait(max(_POLL, 20 * spent)):  # a large folder is looked at less often
            start = time.thread_time()
            self._look()
            spent = time.thread_time() - start

    def _look(self) -> None:
        try:
            names, self.error = self._listing(), None
        except OSError as error:  # perhaps it is being replaced; in any case, an outage deletes nothing
            if self.error is None:
                log.warning("cannot read %s, and goes on with what it has: %s", self.path, error.strerror)
            self.error = mistake_in(self.path, f"the folder cannot be read: {error.strerror}")
            return
        known = list(self._files.items())
        self._discover(names)
        self._gone_since = {
            name: self._gone_since.get(name, time.monotonic()) for name, _ in known if name not in names
        }
        self._reloading = {name: job for name, job in self._reloading.items() if not job.done()}
        for name, file in known:
            if name in self._reloading:
                continue
            if name in names and file.watch.is_due():
                self._reloading[name] = self._pool.submit(self._reload, file)
            elif name not in names and time.monotonic() > self._gone_since[name] + _GRACE:
                with self._lock:
                    del self._files[name]
                self._publish()

    def _reload(self, file: Watched[Any]) -> None:
        if file.reload():
            self._publish()

    def _publish(self) -> None:
        with self._lock:
            files = sorted(self._files.items())
            policies = {name.removesuffix(".policy"): file for name, file in files if isinstance(file, WatchedPolicy)}
            imported = {path for file in policies.values() for path in file.needs}
            libraries = [
                name
                for name, file in policies.items()
                if file.lacks_result and (not file.good or file.path in imported)
            ]
            for name in libraries:
                library = policies.pop(name)
                library.good = library.error = None
            loaded = {name: file.good for name, file in policies.items() if file.good}
            statuses = [
                Status(
                    name, "policy", Arm(file.good.policy, name, file.good.version) if file.good else None, file.error
                )
                for name, file in policies.items()
                if file.good or file.error
            ]
            experiments = [self._bind(file, loaded) for _, file in files if isinstance(file, WatchedExperiment)]
            self._experiments = {
                status.name: status.route for status in experiments if isinstance(status.route, Experiment)
            }
            statuses += [status for status in experiments if status.route or status.error]
            _log_changes([status for status in self.statuses if status.kind != "library"], statuses)
            self.routes = {status.name: status.route for status in statuses if status.route}
            self.statuses = [*statuses, *(Status(name, "library", None, None) for name in libraries)]

    def _bind(self, file: WatchedExperiment, loaded: Mapping[str, Any]) -> Status:
        """If the newest settings do not fit the policies, the last that did stay, with their policies if need be."""
        name, error = file.path.name.removesuffix(SUFFIX), file.error
        last = self._experiments.get(name)
        for settings in filter(None, (file.good, last.settings if last else None)):
            try:
                return Status(name, "experiment", Experiment(file.path, settings, loaded), error)
            except PolicyError as misfit:
                error = error or misfit
        return Status(name, "experiment", last, error)


def describe(route: Route | None) -> dict[str, Any]:
    if isinstance(route, Experiment):
        arms = [
            {
                "name": arm.name,
                "share": arm.shares[str(arm.name)],
                "policy": arm.policy_name,
                "version": arm.version,
                "params": arm.params,
            }
            for arm in route.arms.values()
        ]
        return {"version": None, "arms": arms}
    return {"version": route and route.version, "arms": []}


def _log_changes(old: list[Status], new: list[Status]) -> None:
    before = {(status.kind, status.name): status for status in old}
    for status in new:
        last = before.pop((status.kind, status.name), Status(status.name, status.kind, None, None))
        if status.error and str(status.error) != str(last.error):
            outcome = "its last good version goes on" if status.route else "it is not served"
            log.error("the %s %r did not load, and %s\n%s", status.kind, status.name, outcome, status.error)
        elif not status.error and (last.error or describe(status.route) != describe(last.route)):
            log.info("the %s %r is live: %s", status.kind, status.name, " ".join(_versions(status.route)))
    for kind, name in before:
        log.info("the %s %r is gone", kind, name)


def _versions(route: Route | None) -> list[str]:
    described = describe(route)
    return [f"{arm['name']}={arm['version']}" for arm in described["arms"]] or [str(described["version"])]
