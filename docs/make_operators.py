"""Writes operators.md from the operator records, running every example: python docs/make_operators.py"""

from pathlib import Path

import policylang
from policylang.operators import FAMILIES
from policylang.operators.record import Operator, Role

CANDIDATES = {
    "artist": ["Nina Simone", "Nina Simone", "Fela Kuti", "Björk"],
    "sim": [0.9, 0.8, 0.5, -0.2],
    "artist_aff": [0.9, 0.9, 0.2, 0],
    "popularity": [0.8, 0.7, 0.5, 0],
    "boost": [False, True, False, True],
    "age_days": [0, 30, 60, 365],
    "bm25": [2, None, 12, 7],
    "tags": [[], ["live"], [], ["new"]],
    "embedding": [[1, 0], [1, 0.1], [0, 1], [1, 1]],
    "query": [[2, 0]] * 4,
}


def entry(record: Operator) -> str:
    policy = policylang.compile(record.example)
    if record.role in (Role.ROW, Role.LIST):
        result = "Scores: " + ", ".join(f"{score + 0:.4g}" for score in policy.score(CANDIDATES))
    else:
        result = "Order: " + ", ".join(map(str, policy.rank(CANDIDATES).order))
    return f"### `{record.signature}`\n\n{record.doc}\n\n```policy\n{record.example}\n```\n\n{result}\n"


def page() -> str:
    rows = [["row", *CANDIDATES], ["---"] * (len(CANDIDATES) + 1)]
    rows += [[row, *cells] for row, cells in enumerate(zip(*CANDIDATES.values(), strict=True))]
    parts = [
        "# Operators\n",
        "<!-- Written by make_operators.py from policylang/operators. Edit the records, not this page. -->\n",
        "[The language](language.md) says how they fit together. A keyword's default follows its `=`.",
        "Each example is a whole policy, run on this list:\n",
        "".join(f"| {' | '.join('' if cell is None else str(cell) for cell in row)} |\n" for row in rows),
    ]
    for family, records in FAMILIES.items():
        parts += [f"## {family}\n", *map(entry, records)]
    return "\n".join(parts)


if __name__ == "__main__":
    Path(__file__).with_name("operators.md").write_text(page(), encoding="utf-8")
