import json
import pickle

import numpy as np
import polars as pl
import pytest
import safetensors.torch
import torch
from conftest import MOSTRA, measured
from hypothesis import given
from hypothesis import strategies as st

import policylang
from policylang import InputError, PolicyError
from policylang.check import check_text
from policylang.models.file import ModelFile
from policylang.testing import calls, check_laws
from policyrun.offline.training import train


@pytest.fixture(scope="module")
def encoder(model_path):
    return policylang.compile("mostra", {"mostra": model_path})


@pytest.fixture(scope="module")
def table(sessions):
    return sessions.rename({"popularity": "fame"})


@given(st.integers(1, 60).flatmap(lambda size: st.permutations(range(size))))
def test_permuting_the_list_permutes_the_scores(encoder, table, order):
    scores = encoder.score(table[: len(order)])
    assert ((scores >= 0) & (scores <= 1)).all()
    assert encoder.score(table[order]) == pytest.approx(scores[order], abs=1e-5)


def test_padding_changes_no_score_and_the_list_does(encoder, table):
    uneven = table.sample(fraction=0.5, shuffle=True, seed=0).with_row_index()
    together = encoder.score(uneven, by="session")
    for part in uneven.partition_by("session")[:30]:
        assert encoder.score(part) == pytest.approx(together[part["index"]], abs=1e-5)
    assert np.abs(encoder.score(uneven) - together).max() > 1e-3


def test_training_learns_and_repeats_from_its_seed(encoder, table):
    def quality(policy):
        return measured(policy, table, "ndcg")[0]

    assert quality(encoder) > quality(policylang.compile("1")) + 0.05
    runs = [train(table[:600], "sat", ["sim"], "session", seed=seed, epochs=1).content for seed in (1, 1, 2)]
    assert runs[0] == runs[1] != runs[2]


def test_training_stops_early_on_noise(table):
    noise = table[:1200].with_columns(sat=np.random.default_rng(0).random(1200) < 0.5)
    trained = train(noise, "sat", ["sim", "fame", "track"], "session", epochs=60, validation=0.3)
    assert trained.best_epoch < len(trained.losses) < 60


@given(data=st.data())
def test_the_second_headline_policy_obeys_the_laws(model_path, data):
    policy = policylang.compile(MOSTRA, {"mostra": model_path})
    check_laws(policy, data.draw(calls(policy)))


def test_the_file_names_its_columns(encoder, table, model_path):
    with pytest.raises(InputError, match="no column `fame`"):
        encoder.rank(table.drop("fame"))
    holed = table[:3].with_columns(fame=pl.Series([0.1, None, 0.3]))
    with pytest.raises(InputError, match="row 1: `fame` is empty"):
        encoder.rank(holed)
    with_default = policylang.compile("signal fame: number default 0.2\nmostra", {"mostra": model_path})
    assert with_default.score(holed).tolist() == encoder.score(holed.fill_null(0.2)).tolist()


def test_a_claim_is_proved_again_against_the_file(model_path):
    text = "signal fame: number\nassert increasing({0})\nmostra + {0}"
    assert not check_text(text.format("fame")).errors
    assert check_text(text.format("fame"), models={"mostra": model_path}).errors
    assert check_text(text.format("artist_aff")).errors
    assert not check_text(text.format("artist_aff"), models={"mostra": model_path}).errors


def test_a_pickled_policy_needs_no_file(table, model_path, tmp_path):
    (tmp_path / "mostra.safetensors").write_bytes(model_path.read_bytes())
    (tmp_path / "a.policy").write_text("mostra")
    policy = policylang.load(tmp_path / "a.policy")
    (tmp_path / "mostra.safetensors").unlink()
    assert pickle.loads(pickle.dumps(policy)).score(table[:9]).tolist() == policy.score(table[:9]).tolist()
    with pytest.raises(PolicyError, match=r"mostra\.safetensors` does not exist"):
        policylang.load(tmp_path / "a.policy")


def rewritten(content, weights=(), **config):
    settings = ModelFile.parse(content).config.model_dump() | config
    return safetensors.torch.save(safetensors.torch.load(content) | dict(weights), {"policylang": json.dumps(settings)})


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: b"", "not a whole safetensors file"),
        (lambda content: pickle.dumps({}), "not a whole safetensors file"),
        (lambda content: content[:-9], "is damaged"),
        (lambda content: safetensors.torch.save({"w": torch.ones(1)}), "not written by `policyc train`"),
        (lambda content: rewritten(content, format_version=99), "has format 99"),
        (lambda content: rewritten(content, features=[]), "damaged metadata"),
        (lambda content: rewritten(content, features=["sim"]), "do not fit"),
        (lambda content: rewritten(content, {"mapping.1.bias": torch.tensor([torch.nan])}), "NaN"),
    ],
)
def test_a_bad_model_file(model_path, tmp_path, damage, message):
    (tmp_path / "bad").write_bytes(damage(model_path.read_bytes()))
    with pytest.raises(PolicyError, match=message):
        policylang.compile("mostra", {"mostra": tmp_path / "bad"})
