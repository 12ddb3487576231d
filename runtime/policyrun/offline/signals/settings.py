"""The constants that the paper withholds, as chosen here. A TOML file may set any of them."""

from typing import Literal, get_args

from pydantic import BaseModel, ConfigDict, Field

Role = Literal["time", "track", "title", "artist", "user", "ms_played", "streamed", "reason", "context", "shuffle"]
ROLES: tuple[Role, ...] = get_args(Role)

_CONTEXTS = {"shuffle": 0.7, "other": 1.0}
_REASONS = {
    **dict.fromkeys(("clickrow", "playbtn", "backbtn", "remote"), 1.0),
    **dict.fromkeys(("fwdbtn", "nextbtn", "autoplay", "appload", "trackerror"), 0.3),
    "other": 0.5,
}


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    version: Literal[1] = 1
    columns: dict[Role, str] = {}
    time_marks: Literal["end", "start"] = "end"  # of a play, in a CSV or Parquet log
    streamed_seconds: float = Field(default=30, ge=0)

    session_gap_minutes: float = Field(default=30, gt=0)
    fewest_tracks: int = Field(default=8, ge=1)
    most_tracks: int = Field(default=50, ge=1)

    vectors: bool = False  # also give `user_vec`, `track_vec` and their `distance`
    dimensions: int = Field(default=40, ge=2, le=1024)
    window: int = Field(default=5, ge=1)
    epochs: int = Field(default=10, ge=1)
    taste_streams: int = Field(default=100, ge=1)
    seed: int = Field(default=0, ge=0, lt=2**32)

    context_weights: dict[str, float] = {}  # c1; these go over the defaults
    reason_weights: dict[str, float] = {}  # c2
    skip_penalty: float = Field(default=0.6, ge=0)  # -c3
    half_life_days: float = Field(default=180, gt=0)
    artist_track: int = Field(default=3, ge=1)  # n, in the n-th highest track affinity
    artist_a: float = 2
    artist_b: float = Field(default=3, gt=0)

    discovery_days: float = Field(default=183, gt=0)
    exposure_share: float = Field(default=0.2, ge=0, le=1)
    longest_days: float = Field(default=3650, gt=0)  # `days_since` for a track never played

    def play_weight(self, context: str | None, reason: str | None, skipped: bool) -> float:
        """c1 * c2 + c3."""
        c1, c2 = _weight(context, self.context_weights, _CONTEXTS), _weight(reason, self.reason_weights, _REASONS)
        return c1 * c2 - self.skip_penalty * skipped


def _weight(key: str | None, given: dict[str, float], defaults: dict[str, float]) -> float:
    key = key if key is not None and (key in given or key in defaults) else "other"
    return given[key] if key in given else defaults[key]
