"""Turns kernel source into a callable, through an on-disk cache. A cache that fails only costs time."""

import hashlib
import logging
import os
import sys
import threading
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
import platformdirs
from filelock import FileLock

Kernel = Any

_log = logging.getLogger("policylang")
_lock = threading.RLock()
_loaded: dict[str, Kernel] = {}
_compiled: list[str] = []


def compiled_count() -> int:
    """How many kernels this process has compiled, as opposed to loaded."""
    return len(_compiled)


def load_kernel(source: str) -> Kernel:
    """The function `kernel` that the source defines, compiled for its `SIGNATURE`."""
    if source not in _loaded:
        with _lock:
            if source not in _loaded:
                _loaded[source] = _load(source)
    return _loaded[source]


def _load(source: str) -> Kernel:
    name = "policylang_" + hashlib.sha256((_fingerprint() + source).encode()).hexdigest()[:32]
    folder = _private_folder()
    path = (folder or Path()) / f"{name}.py"
    module = sys.modules[name] = ModuleType(name)  # Numba looks it up by name when it loads from the cache
    exec(compile(source, path, "exec"), module.__dict__)
    kernel = None
    if folder:
        try:
            with FileLock(path.with_suffix(".lock")):
                if not path.exists() or path.read_bytes() != source.encode():
                    path.write_bytes(source.encode())
                kernel = _through_cache(module)
        except OSError as error:
            _log.info("the kernel cache cannot be used: %s", error)
    if kernel is None:
        kernel = _dispatcher(module, cached=False)
        kernel.compile(module.SIGNATURE)
    kernel.disable_compile()
    if kernel.stats.cache_misses:
        _compiled.append(name)
    return kernel


def _through_cache(module: ModuleType) -> Kernel:
    try:
        kernel = _dispatcher(module, cached=True)
    except RuntimeError as error:  # Numba found no folder to write to
        raise OSError(error) from error
    try:
        kernel.compile(module.SIGNATURE)
    except Exception as error:  # unpickling a damaged file can raise anything
        _log.info("replacing a damaged kernel in the cache: %r", error)
        kernel.recompile()  # with nothing compiled, this only empties the cache's index
        kernel.compile(module.SIGNATURE)
    return kernel


def _dispatcher(module: ModuleType, cached: bool) -> Kernel:
    return numba.njit(cache=cached, nogil=True, error_model="numpy", no_cfunc_wrapper=True)(module.kernel)


def _private_folder() -> Path | None:
    """Numba's cache files are pickles, so they are read only from a folder that no one else can write to."""
    folder = (
        Path(os.environ.get("POLICYLANG_CACHE") or platformdirs.user_cache_dir("policylang")).absolute() / "kernels"
    )
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.stat()
    except OSError as error:
        _log.info("the kernel cache cannot be used: %s", error)
        return None
    if hasattr(os, "getuid") and (status.st_uid != os.getuid() or status.st_mode & 0o022):
        _log.warning("not using the kernel cache %s: other users can write to it", folder)
        return None
    return folder


@cache
def _fingerprint() -> str:
    """Numba notices changes to a kernel's own file only, so all else that goes into one is part of its name."""
    package = Path(__file__).parent.parent
    files = [*sorted(package.glob("kernels/*.py")), *sorted(package.glob("compiler/*.py"))]
    settings = f"{numba.__version__} {sys.version} {numba.config.BOUNDSCHECK}"
    return hashlib.sha256(b"".join([settings.encode(), *(file.read_bytes() for file in files)])).hexdigest()
