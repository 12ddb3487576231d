"""Operators on categories, sets and vectors."""

import functools
import math
import operator
from collections.abc import Sequence

from policylang.operators.ranges import ANY, Range
from policylang.operators.record import Kind, Operator, Parameter

_CATEGORY = Parameter("category", (Kind.CATEGORY,))
_VECTORS = tuple(Parameter(name, (Kind.VECTOR,), alike=True) for name in "uv")


def dot(u: Sequence[float], v: Sequence[float]) -> float:
    return sum(map(operator.mul, u, v))


def cosine(u: Sequence[float], v: Sequence[float]) -> float:
    if min(dot(u, u), dot(v, v)) < 1e-300:
        return 0.0
    return min(max(dot(u, v) / (math.sqrt(dot(u, u)) * math.sqrt(dot(v, v))), -1.0), 1.0)


RECORDS = (
    Operator(
        name="in",
        written="category in set",
        doc="Whether a category is in a set, which is a signal, a context or a list of constants. Also `not in`.",
        example='signal tags: set\n"live" in tags or artist in ["Nina Simone", "Fela Kuti"]',
        inputs=(_CATEGORY, Parameter("set", (Kind.SET,))),
        result=Kind.FLAG,
        code="flag(find(pool, {1}, {0}) >= 0)",
        reference=lambda category, members: float(category in members),
    ),
    Operator(
        name="lookup",
        doc="The table's number for a category, or `default`.",
        example='lookup(artist, {"Nina Simone": 1.2, "Fela Kuti": 0.8}; default=1)',
        inputs=(_CATEGORY, Parameter("table", (Kind.TABLE,))),
        keywords=(Parameter("default", required=True),),
        bounds=lambda category, table, default: functools.reduce(operator.or_, table, default),
        code="lookup(pool, {0}, {1}, {default})",
        reference=lambda category, table, default: table.get(category, default),
    ),
    Operator(
        name="cosine",
        doc="The cosine of two vectors of one size. It is 0 if either is zero (shorter than 1e-150).",
        example="signal embedding: vector[2]\ncontext query: vector[2]\ncosine(embedding, query)",
        inputs=_VECTORS,
        bounds=lambda u, v: Range(-1.0, 1.0),
        code="cosine({0}, {1})",
        reference=cosine,
    ),
    Operator(
        name="dot",
        doc="The dot product of two vectors of one size.",
        example="signal embedding: vector[2]\ncontext query: vector[2]\ndot(embedding, query)",
        inputs=_VECTORS,
        overflows=True,
        bounds=lambda u, v: ANY,
        code="dot({0}, {1})",
        reference=dot,
    ),
)
