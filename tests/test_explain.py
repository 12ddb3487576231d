import json

import pytest
from conftest import OWA

import policylang


def test_parts_and_owa_weights():
    policy = policylang.compile(f'signal tags: set\nlet new = "new" in tags\n{OWA} + 0 * new')
    (placed,) = policy.explain(
        [{"sim": 0.6, "artist_aff": 0.8, "disc": 0, "track_aff": 0.4, "tags": ["x", "new"]}]
    ).placements
    assert placed.parts == {
        "tags": ["new", "x"],
        "sim": 0.6,
        "artist_aff": 0.8,
        "disc": 0,
        "track_aff": 0.4,
        "new": True,
    }
    inner, outer = placed.owas
    assert [item.weight for item in inner.inputs] == pytest.approx(
        [(2 / 3) ** 0.3 - (1 / 3) ** 0.3, (1 / 3) ** 0.3, 1 - (2 / 3) ** 0.3]
    )
    assert [(item.value, item.weight) for item in outer.inputs] == [(inner.value, 0.125), (0.4, 0.875)]
    assert outer.value == placed.score


def test_why_each_candidate_took_its_slot():
    policy = policylang.compile("require cap(artist, 1)\nbeam(sim; eps=0.05, objectives=[boost], weight=2)")
    table = {"sim": [0.9, 0.8, 0.78, 0.77], "artist": list("ABCD"), "boost": [0, 0, 1, 0]}
    history = [{"artist": "A", "boost": True}]
    explanation, ranking = policy.explain(table, history=history), policy.rank(table, history=history)
    assert (explanation.order, explanation.scores, explanation.unmet) == (
        [2, 1, 3],
        ranking.scores.tolist(),
        ranking.unmet,
    )
    first = explanation.placements[0]
    assert (first.best_row, first.blocked_by) == (0, ["require cap(artist, 1)"])
    assert (first.given_up, first.traded) == pytest.approx((0.12, 0.02))
    assert first.objectives == pytest.approx({"boost": 2 * (2**0.5 - 1)})
    assert first.reason == "row 0 was kept out by `require cap(artist, 1)`; gave up 0.02 against row 1 for boost"
    assert json.loads(json.dumps(explanation.as_json()))["unmet"] == [{"rule": "require cap(artist, 1)", "slot": 4}]


def test_a_part_that_overflows_where_it_is_not_used_is_undefined():
    explanation = policylang.compile("signal x: number\nlet big = exp(x)\nif(x < 9, big, 0)").explain({"x": [1e9]})
    assert explanation.placements[0].parts == {"x": 1e9, "big": None}
