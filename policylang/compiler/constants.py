"""Numbers the categories that a policy names, and packs its constant sets for the kernels."""

from collections.abc import Iterable, Sequence

import numpy as np

from policylang.check.graph import ITEMS, LITERAL, Node
from policylang.operators.record import Kind


class Constants:
    """A call's own categories and sets are numbered and packed after these."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        singles = {node.value for node in nodes if node.op == LITERAL and node.kind is Kind.CATEGORY}
        sets = {index: node.value for index, node in enumerate(nodes) if _holds_categories(node)}
        # Codes follow the order of the texts, so a sorted set of texts is a sorted set of codes.
        self.codes: dict[str, int] = {text: code for code, text in enumerate(sorted(singles.union(*sets.values())))}
        self._packed: list[int] = []
        self.handles = {index: self._pack(map(self.codes.__getitem__, texts)) for index, texts in sets.items()}
        self.handles |= {index: self._pack(node.value) for index, node in enumerate(nodes) if _holds_slots(node)}
        self.pool = np.array(self._packed, np.int64)

    def _pack(self, members: Iterable[int]) -> int:
        handle, codes = len(self._packed), list(members)
        self._packed += [len(codes), *codes]
        return handle


def _holds_categories(node: Node) -> bool:
    return (node.op, node.kind) in ((LITERAL, Kind.SET), (ITEMS, Kind.TABLE))


def _holds_slots(node: Node) -> bool:
    return (node.op, node.kind) == (LITERAL, Kind.SLOTS)
