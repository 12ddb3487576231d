"""Walks a log in time, and takes each session's signals from the state as it stood when the session began."""

import hashlib
from collections import Counter
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import polars as pl

from policylang.errors import InputError
from policyrun.offline.signals.settings import Settings
from policyrun.offline.signals.state import SignalState, bare_id
from policyrun.offline.signals.vectors import VectorTrainer

REPEATED = "played again in its session"


def build_signals(
    plays: pl.DataFrame,
    settings: Settings,
    left_out: Counter[str],
    boosted: Collection[str] | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> tuple[pl.DataFrame, SignalState]:
    """A row for each candidate of each session, and the state after the last play."""
    plays = _with_sessions(plays, settings)
    candidates = _candidates(plays, settings, left_out)
    state, trainer = SignalState(settings), VectorTrainer(settings)
    waiting = plays.select(
        "session", "user", "end", "track", "song", "artist", "streamed", "reason", "context"
    ).iter_rows()
    ends, observed = plays["end"].to_numpy(), 0

    def catch_up(count: int) -> None:
        nonlocal observed
        for _ in range(count - observed):
            session, user, end, track, song, artist, streamed, *rest = next(waiting)
            state.observe(user, end, track, song, artist, streamed, *rest)
            if streamed is not False:
                trainer.add(session, song, artist)
        observed = count
        state.vectors = trainer.update() or state.vectors
        progress(observed, len(plays))

    # Every session moves the clock, kept or not, so that no vector depends on how a later session goes.
    sessions = plays.group_by("session").agg(pl.col("user", "began").first()).sort("session")
    sessions = sessions.join(
        candidates.group_by("session").agg("song", "artist"), "session", "left", maintain_order="left"
    )
    parts: list[dict[str, Any]] = []
    for _, user, began, songs, artists in sessions.iter_rows():
        catch_up(int(np.searchsorted(ends, began)))
        if songs:
            parts.append(state.columns(user, list(zip(songs, artists, strict=True)), began))
    catch_up(len(plays))

    table = candidates.with_columns(
        pl.Series(name, np.concatenate([part[name] for part in parts])) for name in parts[0]
    )
    names = ["session", *(["user"] * (set(state.listeners) != {""})), "track", "artist", *parts[0]]
    if boosted is not None:
        known = (state.songs.get(bare_id(track)) for track in boosted)
        table = table.with_columns(boost=pl.col("song").is_in([entry[0] for entry in known if entry]))
        names.insert(names.index("expos"), "boost")
    return table.select(*names, *([pl.col("streamed").alias("sat")] if table["streamed"].count() else [])), state


def _with_sessions(plays: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    """Sessions are numbered by when they began. A track keeps the song, artist and id of its first play."""
    pause = pl.col("start") - pl.col("end").shift().over("user")
    opens = pause.is_null() | (pause > settings.session_gap_minutes * 60_000)
    return (
        plays.with_columns(pl.col("song").first().over("track"))
        .with_columns(pl.col("artist").first().over("song"), first_id=pl.col("track").first().over("song"), opens=opens)
        .with_columns(began=pl.when("opens").then("start").forward_fill().over("user"))
        .with_columns(session=pl.struct("began", "user").rank("dense").cast(pl.Int64))
    )


def _candidates(plays: pl.DataFrame, settings: Settings, left_out: Counter[str]) -> pl.DataFrame:
    """Each session's distinct tracks, labelled by their first plays, and shuffled: the order of play would leak."""
    distinct = plays.unique(["session", "song"], keep="first", maintain_order=True)
    first = distinct.filter(pl.int_range(pl.len()).over("session") < settings.most_tracks)
    kept = first.filter(pl.len().over("session") >= settings.fewest_tracks)
    left_out[REPEATED] += len(plays) - len(distinct)
    left_out[f"past a session's first {settings.most_tracks} tracks"] += len(distinct) - len(first)
    left_out[f"in a session of under {settings.fewest_tracks} tracks"] += len(first) - len(kept)
    if kept.is_empty():
        hint = "lower `fewest_tracks`, or raise `session_gap_minutes`, in a --config file"
        raise InputError(f"no session of the {len(plays):,} plays has {settings.fewest_tracks} distinct tracks: {hint}")
    keys = [
        hashlib.sha256(f"{settings.seed} {began} {song}".encode()).digest()
        for began, song in kept.select("began", "song").iter_rows()
    ]
    return kept.with_columns(track="first_id", key=pl.Series(keys)).sort("session", "key", "song")
