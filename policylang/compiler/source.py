"""The frame of a generated kernel: its imports, its signature, its buffers and its loop over lists.

    kernel(slots, bounds, k, [pool,] *columns) -> (sound, order, values)

List i is the rows from bounds[i] to bounds[i + 1]. `values` has a row for each output. A kernel with one output
also selects: given a k of 0 or more, it returns the best k rows of each list and their scores instead.
`sound` is false if an input was bad or an output overflowed.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from policylang.compiler import shared

EVERY_ROW = -1  # in place of k
LOCATE_FAULT = -2  # likewise, but a list operator spoils only the rows that overflowed

_HELPERS = {
    "policylang.kernels.blends": ["wide_owa"],
    "policylang.kernels.jit": ["unsigned"],
    "policylang.kernels.members": ["cosine", "dot", "find", "lookup", "square"],
    "policylang.kernels.scalars": ["flag", "greater", "lesser", "pick", "tainted"],
    "policylang.kernels.select": ["extent", "workspace"],
    "policylang.compiler.shared": [*sorted(shared.NAMES), "FLAGS", "FLOATS", "INT", "INTS", "VECTORS"],
}


@dataclass
class Pass:
    """One loop over a list's rows, after the list operators that it waits for."""

    before: list[str] = field(default_factory=list)
    loop: list[str] = field(default_factory=list)


@dataclass
class Frame:
    outputs: int
    columns: list[str] = field(default_factory=list)  # their Numba types
    buffers: int = 0
    setup: list[str] = field(default_factory=list)
    passes: list[Pass] = field(default_factory=lambda: [Pass()])

    @property
    def uses_pool(self) -> bool:
        return any("pool" in line for stage in self.passes for line in (*self.setup, *stage.before, *stage.loop))

    def source(self) -> str:
        arguments = {"slots": "FLOATS", "bounds": "INTS", "k": "INT"} | ({"pool": "INTS"} if self.uses_pool else {})
        arguments |= {f"c{position}": kind for position, kind in enumerate(self.columns)}
        body = self._selecting_body() if self.outputs == 1 else self._plain_body()
        function = [f"SIGNATURE = ({', '.join(arguments.values())})", "", "", f"def kernel({', '.join(arguments)}):"]
        function += _indented(["sound = True", *self.setup, *body])
        words = set(re.findall(r"\w+", "\n".join(function)))
        wanted = {module: [name for name in names if name in words] for module, names in _HELPERS.items()}
        imports = [f"from {module} import {', '.join(names)}" for module, names in wanted.items() if names]
        return "\n".join(["import math", "", "import numpy as np", "", *imports, "", *function, ""])

    def output(self, position: int) -> str:
        """Where the current row's value of an output goes."""
        return "scores[unsigned(offset + i)]" if self.outputs == 1 else f"values[{position}, unsigned(offset + i)]"

    def _plain_body(self) -> list[str]:
        return [
            "longest, _ = extent(bounds, k)",
            f"values = np.empty(({self.outputs}, bounds[-1] - bounds[0]))",
            *self._over_lists("start - bounds[0]", []),
            "return sound, None, values",
        ]

    def _selecting_body(self) -> list[str]:
        # A list is scored into a small buffer, and selected from while that is in cache.
        select = [
            "if sound and k > 0 and n > 0:",
            "    best = top_k(scores[:n], min(k, n), keys, rows)",
            "    for i in range(best, best + min(k, n)):",
            "        order[done], values[done] = start + rows[i], keys[i]",
            "        done += 1",
        ]
        return [
            "longest, total = extent(bounds, max(k, 0))",
            "order, values = np.empty(total, np.int64), np.empty(total)",
            "scores = np.empty(longest if k >= 0 else bounds[-1] - bounds[0])",
            "keys, rows = workspace(longest if k > 0 else 0)",
            "done = 0",
            *self._over_lists("0 if k >= 0 else start - bounds[0]", select),
            "return sound, order, values if k >= 0 else scores",
        ]

    def _over_lists(self, offset: str, ending: Sequence[str]) -> list[str]:
        body = ["start, n = bounds[index], bounds[index + 1] - bounds[index]", f"offset = {offset}"]
        for stage in self.passes:
            body += stage.before
            if stage.loop:
                body += ["for i in range(n):", *_indented(["row = unsigned(start + i)", *stage.loop])]
        buffers = [f"b{position} = np.empty(longest)" for position in range(self.buffers)]
        return [*buffers, "for index in range(len(bounds) - 1):", *_indented([*body, *ending])]


def _indented(lines: Sequence[str]) -> list[str]:
    return [f"    {line}" for line in lines]
