"""The signal state on disk: a NumPy .npz of JSON and one matrix, with a version. Nothing is unpickled."""

import os
import zipfile
import zlib
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from policylang.errors import InputError
from policyrun.atomic import replacing
from policyrun.offline.signals.settings import Settings
from policyrun.offline.signals.state import Listener, SignalState, Vectors

FORMAT_VERSION = 1


class _Stored(BaseModel):
    settings: Settings
    listeners: dict[str, Listener]
    songs: dict[str, tuple[str, str]]
    vector_songs: list[str]
    vector_artists: list[str]


def save_state(state: SignalState, path: str | os.PathLike[str]) -> None:
    vectors = state.vectors
    stored = _Stored(
        settings=state.settings,
        listeners=state.listeners,
        songs=state.songs,
        vector_songs=vectors.songs,
        vector_artists=vectors.artists,
    )
    text = np.frombuffer(stored.model_dump_json().encode(), np.uint8)
    with replacing(Path(path)) as file:
        np.savez_compressed(file, format_version=FORMAT_VERSION, state=text, vectors=vectors.matrix)


def load_state(path: str | os.PathLike[str]) -> SignalState:
    """Reads a file from `policyc signals --state`, or from `save_state`."""
    with Path(path).open("rb") as file:
        try:
            archive = np.lib.npyio.NpzFile(file)
            version = int(archive["format_version"])
            if version <= FORMAT_VERSION:
                stored = _Stored.model_validate_json(archive["state"].tobytes())
                vectors = Vectors(stored.vector_songs, stored.vector_artists, archive["vectors"])
                return SignalState(stored.settings, stored.listeners, stored.songs, vectors)
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error):
            raise InputError("this is not a whole signal state", part=str(path)) from None
    raise InputError(
        f"it has format {version}, and this policylang reads up to {FORMAT_VERSION}: upgrade", part=str(path)
    )
