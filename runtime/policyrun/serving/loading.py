"""Takes one file of the folder from an edit to a thing that is fit to serve, or to the reason why not."""

import hashlib
import importlib.metadata
import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from policylang.check import Report, check_file
from policylang.compiler.cache import compiling_elsewhere
from policylang.diagnostics import Diagnostic, Source, Span
from policylang.errors import MissingExtraError, PolicyError
from policylang.execution import Policy
from policylang.testing.cases import cases_path, parse_cases
from policyrun.serving.watching import Watch

T = TypeVar("T")
Contents = Mapping[Path, bytes | None]

log = logging.getLogger("policyrun")
_RELEASE = importlib.metadata.version("policylang")
_UNFINISHED_WAIT = 2.0  # seconds


def digest(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()[:16]


def mistake_in(path: Path, title: str, hint: str = "") -> PolicyError:
    return PolicyError([Diagnostic(title, Span(Source(str(path))), hint=hint)])


def read_if_present(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None


class Watched(ABC, Generic[T]):
    """A file's last good version, and what is wrong with its present one."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.good: T | None = None
        self.error: PolicyError | None = None
        self.watch = Watch(path)
        self._tried: str | None = None
        self._whole_lines: set[Path] = set()
        self._unfinished_since = 0.0

    @abstractmethod
    def _read(self) -> Contents:
        """All that it depends on."""

    @abstractmethod
    def _build(self, contents: Contents) -> T | None:
        """Raises PolicyError."""

    def reload(self) -> bool:
        """False if the files were still moving, and it must be tried again."""
        try:
            contents = self._read()
            if not self.watch.held_still(contents) or self._looks_unfinished(contents):
                return False
            tried = digest(b"\0" if content is None else content for content in contents.values())
            if tried != self._tried:
                self._tried = tried
                self.good, self.error = self._build(contents), None
        except PolicyError as error:
            self.error = error
        except Exception as error:  # whatever happens to one file, the others go on
            log.debug("loading %s", self.path, exc_info=True)
            is_plain = isinstance(error, MissingExtraError | OSError)
            self.error, self._tried = mistake_in(self.path, str(error) if is_plain else repr(error)), None
        self.watch.settle()
        return True

    def _looks_unfinished(self, contents: Contents) -> bool:
        """A writer that stalls within the last line can leave a valid policy. A lost final newline betrays it."""
        whole = {path for path, content in contents.items() if content and content.endswith(b"\n")}
        if any(contents.get(path) and path.suffix in (".policy", ".toml") for path in self._whole_lines - whole):
            self._unfinished_since = self._unfinished_since or time.monotonic()
            if time.monotonic() < self._unfinished_since + _UNFINISHED_WAIT:
                return True
        emptied = {path for path in self._whole_lines if not contents.get(path)}
        self._whole_lines, self._unfinished_since = whole | emptied, 0.0
        return False


@dataclass(frozen=True)
class Loaded:
    policy: Policy
    version: str


class WatchedPolicy(Watched[Loaded]):
    _report: Report
    lacks_result = False
    needs: frozenset[Path] = frozenset()  # the other files that it read

    def _read(self) -> Contents:
        self._report = check_file(self.path)
        return {**self._report.files, cases_path(self.path): read_if_present(cases_path(self.path))}

    def _build(self, contents: Contents) -> Loaded | None:
        """None for a library. A policy that was serving and now has no result is more likely half written."""
        self.lacks_result = self._report.program is None and not self._report.errors
        self.needs = frozenset(contents) - {self.path}
        if self.lacks_result and self.good is None:
            return None
        program, cases_file = self._report.accepted(), cases_path(self.path)
        content = contents[cases_file]
        cases = [] if content is None else parse_cases(content, cases_file)
        with compiling_elsewhere():
            policy = Policy(program)
            policy.warm()
        failures = [
            Diagnostic(f"the case `{case.name}` fails", Span(Source(str(cases_file))), hint="\n".join(differences))
            for case in cases
            if (differences := case.differences(policy))
        ]
        if failures:
            raise PolicyError(failures)
        return Loaded(policy, digest([_RELEASE.encode(), *filter(None, self._report.files.values())]))
