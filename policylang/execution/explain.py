"""Builds an explanation from the kernels and the predictions that made the ranking."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from policylang.check.graph import INPUT, MODEL, Node, reachable
from policylang.compiler import shared
from policylang.execution.batch import Batch
from policylang.execution.explanation import Explanation, Owa, OwaInput, Placement
from policylang.execution.ranking import Ranking
from policylang.kernels import beam
from policylang.kernels.jit import Floats
from policylang.operators.record import Kind

_PURPOSES = {"mmr": "to differ from the placed items", "dpp": "to differ from the placed items"}


def explain(batch: Batch, k: int, ranking: Ranking) -> Explanation:
    if not len(ranking.order):
        return Explanation([], ranking.unmet)
    plan, program, vocabulary = batch.engine.plan, batch.engine.program, batch.vocabulary
    nodes, sequencer = program.nodes, program.nodes[program.sequencer]
    live = reachable(nodes, program.roots)
    parts = {nodes[index].value.name: index for index in live if nodes[index].op in (INPUT, MODEL)}
    parts |= {name: index for name, index in program.lets.items() if index in set(live)}
    parts = {name: index for name, index in parts.items() if nodes[index].kind is not Kind.VECTOR}
    owas = [index for index in live if nodes[index].op == "owa"]
    wanted = sorted({program.score, *parts.values(), *(i for owa in owas for i in _owa_reads(batch, owa))})
    # A part may overflow where no branch takes it. The ranking has shown that all that counts is sound.
    table = batch.values(batch.engine.step(tuple(wanted)), checked=False)
    values = batch.with_history(batch.values(batch.engine.main))
    scores, pool, texts = values[0, batch.served :], vocabulary.pool, vocabulary.texts
    rivals = shared.replay(values, ranking.order, k, batch.served, plan.table, pool, vocabulary.limit)

    placements = []
    for slot, (row, objectives) in enumerate(zip(ranking.order.tolist(), _gains(batch, values, ranking), strict=True)):
        here = dict(zip(wanted, table[:, row].tolist(), strict=True))
        best, blockers, allowed = rivals[slot].tolist()
        blocked_by = [rule.text for bit, rule in enumerate(plan.rules) if blockers >> bit & 1]
        traded = float(scores[allowed] - scores[row])
        reason = f"row {best} was kept out by {', '.join(f'`{rule}`' for rule in blocked_by)}; " if blocked_by else ""
        if allowed == row:
            reason += "the best score allowed" if blocked_by else "the best score left"
        else:
            reason += f"gave up {traded:.3g} against row {allowed} {_purpose(sequencer, objectives)}"
        placements.append(
            Placement(
                slot + 1,
                row,
                float(scores[row]),
                {name: _decoded(nodes[index].kind, here[index], pool, texts) for name, index in parts.items()},
                [owa for index in owas if (owa := _weighed(batch, index, here))],
                best,
                float(scores[best] - scores[row]),
                blocked_by,
                traded,
                objectives,
                reason,
            )
        )
    return Explanation(placements, ranking.unmet)


def _purpose(sequencer: Node, objectives: Mapping[str, float]) -> str:
    if sequencer.op == "beam":
        return f"for {', '.join(objectives)}" if objectives else "for a better sequence as a whole"
    return _PURPOSES.get(sequencer.op, "to spread the groups")


def _gains(batch: Batch, values: Floats, ranking: Ranking) -> list[dict[str, float]]:
    nodes = batch.engine.program.nodes
    sequencer = nodes[batch.engine.program.sequencer]
    if sequencer.op != "beam":
        return [{} for _ in ranking.order]
    names = [nodes[index].span.brief for index in nodes[sequencer.keywords["objectives"]].args]
    counts, weight, gains = [0] * len(names), float(values[beam.WEIGHT, -1]), []
    for column in (*range(batch.served), *(ranking.order + batch.served)):
        served = [bit for bit in range(len(names)) if int(values[beam.OBJECTIVES, column]) >> bit & 1]
        gains.append({names[bit]: weight * beam.worth_of_one_more.py_func(counts[bit]) for bit in served})
        for bit in served:
            counts[bit] += 1
    return gains[batch.served :]


def _owa_reads(batch: Batch, index: int) -> list[int]:
    nodes = batch.engine.program.nodes
    keywords = nodes[index].keywords
    return [index, *nodes[index].args, *([keywords["a"]] if "a" in keywords else nodes[keywords["weights"]].args)]


def _weighed(batch: Batch, index: int, here: Mapping[int, float]) -> Owa | None:
    nodes = batch.engine.program.nodes
    node, reads = nodes[index], [here[read] for read in _owa_reads(batch, index)]
    if not all(map(math.isfinite, reads)):
        return None
    inputs, settings = reads[1 : len(node.args) + 1], reads[len(node.args) + 1 :]
    shares = (
        shared.owa_shares(len(inputs), *settings) if "a" in node.keywords else shared.normalised(np.array(settings))
    )
    weights = dict(zip(sorted(range(len(inputs)), key=lambda i: -inputs[i]), shares.tolist(), strict=True))
    items = [OwaInput(nodes[arg].span.brief, inputs[i], weights[i]) for i, arg in enumerate(node.args)]
    return Owa(node.span.brief, reads[0], items)


def _decoded(kind: Kind, value: float, pool: Any, texts: list[str]) -> Any:
    if not math.isfinite(value):
        return None
    if kind is Kind.SET:
        return sorted(texts[code] for code in pool[int(value) + 1 :][: pool[int(value)]].tolist())
    return texts[int(value)] if kind is Kind.CATEGORY else bool(value) if kind is Kind.FLAG else value
