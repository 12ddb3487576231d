from random import Random

import numpy as np
import pytest

import policylang
from policylang.testing import Call, check_laws

DECLARATIONS = "signal v: vector[4]\nsignal tags: set\nsignal id: category\n"
SEQUENCERS = [
    "popularity",
    "beam(popularity; eps=0.2, objectives=[boost, expos], width=3)",
    "mmr(popularity, v)",
    "dpp(popularity, v)",
    "spread(popularity, artist)",
]


def rank(rules, k=None, history=None, **columns):
    size = len(next(iter(columns.values())))
    table = {"popularity": [1 - row / 100 for row in range(size)], **columns}
    ranking = policylang.compile(f"{DECLARATIONS}{rules}\npopularity").rank(table, k, history=history)
    return ranking.order.tolist(), ranking.unmet


def flags(text):
    return [mark == "x" for mark in text]


def test_worked_cap():
    assert rank("require cap(artist, 2)", 4, artist=list("AAAAB")) == ([0, 1, 4], [("require cap(artist, 2)", 4)])
    assert rank("prefer  cap(artist,2)", 4, artist=list("AAAAB")) == ([0, 1, 4, 2], [("prefer cap(artist, 2)", 4)])


def test_a_window_counts_the_history():
    history = [{"artist": "B"}, {"artist": "A"}]
    assert rank("require cap(artist, 1; within=3)", None, history, artist=list("ABCA"))[0] == [2, 1, 0]


def test_a_set_counts_for_each_member():
    assert rank("require cap(tags, 1)", tags=[["a", "b", "a"], ["b"], [], ["c"], ["c", "d"]])[0] == [0, 2, 3]


def test_a_zero_limit_is_a_limit():
    assert rank("require at_most(boost, 0)", boost=flags("x.x."))[0] == [1, 3]


def test_prefers_narrow_in_the_order_written():
    assert rank("prefer boost\nprefer expos", boost=flags("..x"), expos=flags(".x.")) == (
        [2, 1, 0],
        [("prefer boost", 2), ("prefer expos", 1)],
    )


def test_quotas_act_together_and_as_late_as_they_can():
    rules = "prefer at_least(boost, 1; first=4)\nprefer at_least(expos, 1; first=4)"
    assert rank(rules, 5, boost=flags("......x."), expos=flags(".......x")) == ([0, 1, 6, 7, 2], [])
    assert rank(rules, 2, boost=flags("......x."), expos=flags(".......x")) == ([6, 7], [])


def test_the_earliest_deadline_goes_first_and_a_lack_is_reported():
    rules = "prefer at_least(boost, 2; first=3)\nprefer at_least(expos, 1; first=2)"
    assert rank(rules, 4, boost=flags("...xx."), expos=flags(".....x")) == ([5, 3, 4, 0], [])
    assert rank(rules, 3, boost=flags("...x.."), expos=flags(".....x"))[1] == [
        ("prefer at_least(boost, 2; first=3)", 3)
    ]


def test_pins():
    assert rank("require pin(boost; at=[2, 4])", boost=flags("x...")) == ([1, 0, 2, 3], [])
    assert rank("require pin(boost; at=[2])", boost=flags("xx..")) == ([2, 0, 3], [("require pin(boost; at=[2])", 4)])
    assert rank("prefer pin(boost; at=[2])", boost=flags("xx..")) == ([2, 0, 3, 1], [("prefer pin(boost; at=[2])", 4)])


def random_rows(random, size):
    return [
        {
            "id": row,
            "popularity": round(random.random(), 2),
            "artist": random.choice("ABCDE"),
            "tags": random.sample("abcdef", random.randint(0, 2)),
            "v": [random.gauss(0, 1) for _ in range(4)],
            **{name: random.random() < 0.25 for name in ("boost", "expos", "discovery")},
        }
        for row in range(size)
    ]


EVERY_RULE = """\
prefer at_least(discovery, 2; first=6)
require cap(artist, 4)
prefer cap(tags, 1; within=3)
require pin(boost and expos; at=[2, 5, 9])
prefer at_least(expos, 2; first=4)
require at_most(boost, 2; within=4)
prefer cap(artist, 1)
prefer pin(discovery and boost; at=[3])
require popularity > 0.1
"""


@pytest.mark.parametrize("sequencer", SEQUENCERS)
def test_every_rule_holds_in_every_sequencer(sequencer):
    policy, random = policylang.compile(DECLARATIONS + EVERY_RULE + sequencer), Random(1)
    lists = [random_rows(random, random.randint(1, 28)) for _ in range(25)]
    for rows in lists:
        check_laws(policy, Call(rows, random.choice([3, 8, None]), history=random_rows(random, random.choice([0, 3]))))
    together = policy.rank_table([row | {"list": n} for n, rows in enumerate(lists) for row in rows], "list", 8)
    assert [row["id"] for row in together] == [row for rows in lists for row in policy.rank(rows, 8).order]


@pytest.mark.parametrize("sequencer", [text for text in SEQUENCERS if "beam" not in text])
def test_pages_join_into_the_unpaged_order(sequencer):
    rules = "require cap(id, 1)\nprefer cap(artist, 1; within=3)\nprefer at_most(boost, 2)\n"
    policy, rows = policylang.compile(DECLARATIONS + rules + sequencer), random_rows(Random(2), 30)
    served = []
    for _ in range(5):
        history = [{name: rows[row][name] for name in ("id", "artist", "boost", "v")} for row in served]
        served += policy.rank(rows, 6, history=history).order.tolist()
    assert served == policy.rank(rows).order.tolist()


def test_history_bars_nothing_by_itself():
    table = {"sim": np.array([0.1, 0.9])}
    assert policylang.compile("sim").rank(table, history=[{"sim": 0.9}]).order.tolist() == [1, 0]
