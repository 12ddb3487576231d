"""Notices when files have changed and come to rest.

It polls. That costs microseconds a file, and is the one method that sees through swapped symlinks and replaced folders,
works on mounts with no change events, and follows a library that lies outside the folder.
"""

import time
from collections.abc import Iterable
from pathlib import Path

Stamp = tuple[int, int, int, int, bool] | None
_CLOCK_TICK = 2.5  # seconds; a coarse file system gives two writes this close one time


def _stamp(path: Path) -> Stamp:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    # The last field turns over once, which buys a second look after any write that the clock could have hidden.
    is_fresh = abs(time.time() - status.st_ctime) < _CLOCK_TICK
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns, is_fresh


class Watch:
    """The files that one thing was made from."""

    def __init__(self, path: Path) -> None:
        self._seen = {path: _stamp(path)}
        self._loaded: dict[Path, Stamp] | None = None

    def is_due(self) -> bool:
        """Whether the files differ from those last loaded, and have stood still since the last look."""
        before, self._seen = self._seen, {path: _stamp(path) for path in self._seen}
        return self._seen == before != self._loaded

    def held_still(self, read: Iterable[Path]) -> bool:
        """Whether the files that were just read were all watched, and unchanged throughout. They are watched now."""
        before, self._seen = self._seen, {path: _stamp(path) for path in read}
        return all(path in before and before[path] == stamp for path, stamp in self._seen.items())

    def settle(self) -> None:
        self._loaded = self._seen
