"""The encoder beside the same network in eager PyTorch, written with nn.MultiheadAttention. Lists are simulated."""

import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from torch import nn

import policylang
from benchmarks.headline import numpy_beam
from benchmarks.timing import compare, heading, race, row, same_order, shown
from policylang.models.file import ModelFile
from policylang.models.predictor import load_network
from policyrun.offline.training import Recipe, train

FEATURES = [f"x{i}" for i in range(10)]


def multihead(attention):
    """Torch's own attention, with the same weights."""
    module = nn.MultiheadAttention(attention.query.in_features, attention.heads, batch_first=True)
    module.in_proj_weight.data = torch.cat([attention.query.weight, attention.key_value.weight])
    module.in_proj_bias.data = torch.cat([attention.query.bias, attention.key_value.bias])
    module.out_proj = attention.output
    return module.eval()


class Eager:
    def __init__(self, network):
        self.network, edges = network, network.representation.edges.float()
        self.lower, self.scale = edges[:, :-1], 1 / edges.diff()
        self.blocks = [(b, multihead(b.attention.gather), multihead(b.attention.scatter)) for b in network.blocks]

    @torch.inference_mode()
    def __call__(self, values, padding=None):
        states = self.network.representation.dense(
            ((values[..., None] - self.lower) * self.scale).clamp(0, 1).flatten(2)
        )
        for block, gather, scatter in self.blocks:
            normed, points = block.norm(states), block.attention.points.expand(len(states), -1, -1)
            summary = points + gather(points, normed, normed, key_padding_mask=padding, need_weights=False)[0]
            states = states + scatter(normed, summary, summary, need_weights=False)[0]
            states = states + block.feed_forward(states)
        return self.network.mapping(self.network.norm(states)).squeeze(-1).sigmoid().numpy()


def columns(random, size):
    table = {name: random.random(size) for name in FEATURES}
    return table | {
        "boost": random.random(size) < 0.1,
        "expos": random.random(size) < 0.3,
        "disc": random.random(size) - 0.9,
    }


def matrix(table):
    return torch.from_numpy(np.array([table[name] for name in FEATURES], np.float32).T.copy())


def close(ours, theirs):
    return np.abs(ours - theirs).max() < 1e-5


def on_threads(count, work):
    def run(table):
        torch.set_num_threads(count)
        return work(table)

    return run


def main():
    os.environ["KINETO_LOG_LEVEL"] = "9"  # the profiler would print among the rows
    random, cores = np.random.default_rng(0), torch.get_num_threads()
    table = columns(random, 20_000) | {"session": np.arange(20_000) // 20}
    table["sat"] = random.random(20_000) < table["x0"] * table["x1"] ** 0.3
    content = train(table, "sat", FEATURES, "session", Recipe(epochs=3)).content
    eager = Eager(load_network(ModelFile.parse(content)))
    with tempfile.TemporaryDirectory() as folder:
        models = {"mostra": Path(folder, "model")}
        models["mostra"].write_bytes(content)
        encoder = policylang.compile("mostra", models)
        headline = policylang.compile("beam(mostra, eps=0.05, objectives=[boost,expos,disc])", models)

    def peers(name, work):
        return {f"{name}, {count} thread{'s' * (count > 1)}": on_threads(count, work) for count in {1, cores}}

    def scores(table):
        return eager(matrix(table)[None])[0]

    heading("The encoder")
    for size in (100, 500):
        lists = [columns(random, size) for _ in range(8)]
        compare(f"the encoder, one list of {size}", encoder.score, peers("eager", scores), lists, close)
        compare(
            f"the second policy, one list of {size}, top 10",
            lambda table: headline.rank(table, 10),
            peers("eager and a NumPy beam", lambda table: numpy_beam(table | {"sim": scores(table).astype(float)})),
            lists,
            same_order,
        )

    sizes = random.integers(8, 51, 10_000)
    table = columns(random, sizes.sum()) | {"session": np.repeat(np.arange(len(sizes)), sizes)}

    def padded(table):
        real = torch.from_numpy(np.arange(sizes.max()) < sizes[:, None])
        values = torch.zeros(*real.shape, len(FEATURES))
        values[real] = matrix(table)
        return np.concatenate([eager(*part) for part in zip(values.split(128), (~real).split(128), strict=True)])[real]

    work = "10,000 lists of 8 to 50"
    compare(
        work,
        lambda t: encoder.score(t, by="session"),
        {"padded eager batches": on_threads(cores, padded)},
        [table],
        close,
    )

    tables = {size: columns(random, size) for size in (1_000, 10_000, 100_000)}
    times = race({size: lambda _, table=table: encoder.score(table) for size, table in tables.items()}, [None])
    for size, table in tables.items():
        with torch.profiler.profile(profile_memory=True) as profile:
            encoder.score(table)
        allocated = sum(max(event.self_cpu_memory_usage, 0) for event in profile.events())
        row(
            f"one list of {size:,}",
            times[size],
            "",
            f"{shown(times[size] / size)} and {allocated / size / 1e3:.1f} kB a candidate",
        )

    with ThreadPoolExecutor(cores) as pool:
        work = {
            "one": lambda _: [*map(encoder.score, lists * 4)],
            "several": lambda _: [*pool.map(encoder.score, lists * 4)],
        }
        one, several = race(work, [None]).values()
    row(f"32 lists of 500 from {cores} threads", several, f"from one {shown(one)}", f"{one / several:.1f}x")


if __name__ == "__main__":
    main()
