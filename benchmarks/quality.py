"""The default model against LambdaMART: python -m benchmarks.quality choose | report. It needs POLICYLANG_DATA.

`choose` tries recipes for both on forward-chaining folds of the training table, and never reads the test table.
`report` measures the chosen ones, as the mean of five seeds, with intervals paired by list.
"""

import itertools
import os
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache
from multiprocessing import get_context
from pathlib import Path

import lightgbm
import numpy as np
import polars as pl

import policylang
from policylang.models.file import Architecture
from policyrun.offline.reading import DataFile
from policyrun.offline.signals.plays import read_plays
from policyrun.offline.signals.sessions import build_signals
from policyrun.offline.signals.settings import Settings
from policyrun.offline.study.metrics import Metrics
from policyrun.offline.study.pools import Pools
from policyrun.offline.study.statistics import estimate_mean
from policyrun.offline.training import Recipe, train

DATA = Path(os.environ.get("POLICYLANG_DATA", ""))
FEATURES = [
    "sim",
    "track_aff",
    "artist_aff",
    "disc",
    "popularity",
    "track_plays",
    "track_skips",
    "artist_plays",
    "artist_skips",
    "days_since",
]
FOLDS = {"fold 1": (0.4, 0.6), "fold 2": (0.6, 0.8), "fold 3": (0.8, 1.0)}  # it trains on all that comes before
RECIPES = [
    Recipe(Architecture(bins=bins, blocks=blocks), steps=steps)
    for bins, blocks, steps in itertools.product((12, 24), (1, 2), (250, 500))
]
FORESTS = [
    {"num_leaves": leaves, "min_data_in_leaf": fewest, "learning_rate": rate}
    for leaves, fewest, rate in itertools.product((7, 31), (20, 200), (0.03, 0.1))
]
CHOSEN_FOREST = FORESTS[2]


def by_time(table, start, stop):
    place = (pl.col("session").rank("dense") - 1) / pl.col("session").n_unique()
    return table.filter(place < start), table.filter(place >= start, place < stop)


@cache
def tables(name):
    if name == "KuaiRand":
        settings = Settings(
            columns={"track": "video_id", "artist": "author_id", "streamed": "long_view"}, session_gap_minutes=1440
        )
        plays = read_plays([DATA / "kuairand-log.parquet"], settings, Counter())
        return by_time(build_signals(plays, settings, Counter())[0], 0.7, 1.0)
    earlier = pl.read_parquet(DATA / "sessions-train.parquet")
    return (
        by_time(earlier, *FOLDS[name]) if name in FOLDS else (earlier, pl.read_parquet(DATA / "sessions-test.parquet"))
    )


def network(recipe, earlier, later, seed):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model").write_bytes(
            train(earlier, "sat", FEATURES, "session", replace(recipe, seed=seed)).content
        )
        return policylang.compile("mostra", {"mostra": Path(folder, "model")}).score(later, by="session")


def forest(settings, earlier, later, seed):
    """Like the network, it holds out a tenth of the lists to know when to stop."""

    def dataset(table):
        return lightgbm.Dataset(
            table.select(FEATURES).to_numpy(),
            table["sat"].to_numpy(),
            group=table["session"].rle().struct["len"].to_numpy(),
        )

    held = pl.col("session").is_in(earlier["session"].unique().sort().sample(fraction=0.1, seed=seed).implode())
    fixed = {
        "objective": "lambdarank",
        "eval_at": [5],
        "feature_fraction": 0.8,
        "num_threads": 1,
        "verbose": -1,
        "seed": seed,
    }
    stop = [lightgbm.early_stopping(100, verbose=False)]
    model = lightgbm.train(
        fixed | settings, dataset(earlier.filter(~held)), 1000, [dataset(earlier.filter(held))], callbacks=stop
    )
    return model.predict(later.select(FEATURES).to_numpy(), num_threads=1)


def trial(job):
    """Each list's NDCG@5, and the expected calibration error over ten equal bins."""
    method, name, seed = job
    earlier, later = tables(name)
    scores = (network if isinstance(method, Recipe) else forest)(method, earlier, later, seed)
    metrics = Metrics(Pools.of(DataFile(name, later), "session", 0), "sat", 5)
    gaps = np.array_split((scores - later["sat"].to_numpy())[scores.argsort()], 10)
    ndcg = metrics.select(["ndcg"])["ndcg"](metrics.pools.sorted_by(scores[metrics.pools.rows], 5))
    return ndcg, np.mean([abs(gap.mean()) for gap in gaps])


def choose(pool):
    for method in (*RECIPES, *FORESTS):
        means = [
            ndcg.mean() for ndcg, _ in pool.map(trial, [(method, name, seed) for name in FOLDS for seed in (10, 11)])
        ]
        print(f"{np.mean(means):.4f} {method}", flush=True)


def report(pool):
    print("| lists | policylang | LambdaMART | difference, 95% | calibration error |\n|---|---|---|---|---|")
    for name in (*FOLDS, "test", "KuaiRand"):
        results = list(
            pool.map(trial, [(method, name, seed) for method in (Recipe(), CHOSEN_FOREST) for seed in range(5)])
        )
        ours, theirs = (np.mean([ndcg for ndcg, _ in part], axis=0) for part in (results[:5], results[5:]))
        later = tables(name)[1].unique("session", maintain_order=True)
        gap = estimate_mean(ours - theirs, later["user"].rank("dense").to_numpy() if "user" in later.columns else None)
        interval = "{:+.4f} to {:+.4f}".format(*gap.interval)
        error = np.mean([error for _, error in results[:5]])
        cells = f"{name}, {len(ours):,}", f"{ours.mean():.4f}", f"{theirs.mean():.4f}", f"{gap.value:+.4f} ({interval})"
        print(f"| {' | '.join(cells)} | {error:.3f} |", flush=True)


if __name__ == "__main__":
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as workers:
        {"choose": choose, "report": report}[sys.argv[1]](workers)
