"""Splits a checked policy into stages: a model's features, then the scores and all that the sequencer reads."""

from dataclasses import dataclass

import numpy as np

from policylang.check.graph import MODEL, Node, Program, Rule, named, reachable
from policylang.compiler.constants import Constants
from policylang.kernels import gains
from policylang.kernels import rules as table
from policylang.kernels.jit import Ints
from policylang.operators.record import Kind

Outputs = tuple[int | None, ...]  # the nodes that one generated kernel computes

_METHODS = {"sort": gains.SORT, "mmr": gains.MMR, "dpp": gains.DPP, "spread": gains.SPREAD}
_RULE_KINDS = {
    "only": table.ONLY,
    "cap": table.CAP,
    "at_most": table.AT_MOST,
    "at_least": table.AT_LEAST,
    "pin": table.PIN,
}


@dataclass(frozen=True)
class Plan:
    constants: Constants
    features: dict[str, Outputs]  # of each model
    outputs: Outputs  # the score; the sequencer's other arguments; what each rule reads
    history: Outputs  # the same, with None for what a served row need not have
    sequencer: str | None  # the shared kernel; None where the scoring kernel's own top-k is all that is needed
    settings: tuple[int, ...]  # that kernel's own arguments
    vector: str | None  # the column that it compares
    rules: tuple[Rule, ...]  # in the order of the table
    table: Ints


def lower(program: Program) -> Plan:
    nodes, constants = program.nodes, Constants(program.nodes)
    sequencer = nodes[program.sequencer]
    arguments = [index for index in sequencer.operands if nodes[index].kind is not Kind.COUNT]
    remembered = program.remembered
    rules = tuple(sorted(program.rules, key=lambda rule: not rule.required))
    rule_nodes = [nodes[rule.node] for rule in rules]
    outputs = (*arguments, *(node.args[0] for node in rule_nodes))

    rows = [_table_row(program, constants, rule, len(arguments) + i) for i, rule in enumerate(rules)]
    if sequencer.op == "beam":
        objectives = len(nodes[sequencer.keywords["objectives"]].args)
        kernel, settings = "beam", (nodes[sequencer.keywords["width"]].value, objectives)
    else:
        kernel, settings = "greedy", (_METHODS[sequencer.op],)  # type: ignore[assignment]
    vectors = [nodes[named(nodes, arg)] for arg in sequencer.args if nodes[arg].kind is Kind.VECTOR]
    return Plan(
        constants,
        {nodes[i].value.name: nodes[i].args for i in reachable(nodes, program.roots) if nodes[i].op == MODEL},
        outputs,
        tuple(index if index in remembered else None for index in outputs),
        kernel if len(outputs) > 1 else None,
        settings,
        vectors[0].value.name if vectors else None,
        rules,
        np.array(rows, np.int64).reshape(len(rows), 5),
    )


def _table_row(program: Program, constants: Constants, rule: Rule, source: int) -> list[int]:
    nodes = program.nodes
    node: Node = nodes[rule.node]
    kind = table.CAP_SET if nodes[node.args[0]].kind is Kind.SET else _RULE_KINDS[node.op]
    limit = nodes[node.args[1]].value if len(node.args) > 1 else 0
    span = next((constants.handles.get(index, nodes[index].value) for index in node.keywords.values()), 0)
    return [kind, rule.required, limit, span, source]
