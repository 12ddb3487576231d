import polars as pl
import pytest
from conftest import OWA, measured

import policylang
from policyrun.offline.training import train

FEATURES = "sim track_aff artist_aff disc popularity track_plays track_skips artist_plays artist_skips days_since"


def figures(policy, table):
    return measured(policy, table, "ndcg", "satisfaction", "discovery")


@pytest.mark.parametrize(
    ("text", "expected"),
    [("sim", [0.7811, 0.7762, 0.0757]), ("disc", [0.7918, 0.7864, 0.2541]), (OWA, [0.8352, 0.8170, 0.0602])],
)
def test_reference_figures(real_data, text, expected):
    table = pl.read_parquet(real_data / "sessions-test.parquet")
    assert figures(policylang.compile(text), table) == pytest.approx(expected, abs=5e-5)


def test_the_encoder_learns_real_sessions(real_data, tmp_path):
    trained = train(pl.read_parquet(real_data / "sessions-train.parquet"), "sat", FEATURES.split(), "session")
    (tmp_path / "model").write_bytes(trained.content)
    policy = policylang.compile("mostra", {"mostra": tmp_path / "model"})
    assert figures(policy, pl.read_parquet(real_data / "sessions-test.parquet"))[0] >= 0.84
