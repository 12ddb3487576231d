"""Hypothesis strategies that draw from a policy's declarations, with ties, bounds and empty lists among them."""

import math
from typing import Any

from hypothesis import strategies as st

from policylang.check.graph import LITERAL, Input, Program
from policylang.compiler.constants import Constants
from policylang.execution import Policy
from policylang.operators.record import Kind
from policylang.testing.call import Call, Row

# Texts that other tools mistake for a null, a number or the end of a string.
_CATEGORIES = ("a", "b", "c", "NA", "007", 7, 'say "hi"\nthere')


def values(policy: Policy | Program, name: str) -> st.SearchStrategy[Any]:
    """Valid values of one signal, context or param. None, an empty cell, is among them where that is allowed."""
    program = _program(policy)
    return _values(program, {**program.declared, **{item.name: item for item in program.columns}}[name])


def candidates(policy: Policy | Program, min_size: int = 0, max_size: int = 12) -> st.SearchStrategy[list[Row]]:
    """One list, as rows. Some rows are repeated, for ties."""
    program = _program(policy)
    row = st.fixed_dictionaries(
        {item.name: _values(program, item) for item in program.columns if item.role == "signal"}
    )
    rows: st.SearchStrategy[list[Row]] = st.lists(row, min_size=min_size, max_size=max_size)
    return st.builds(lambda drawn, repeats: (drawn + drawn[:repeats])[:max_size], rows, st.integers(0, 2))


def params(policy: Policy | Program) -> st.SearchStrategy[Row]:
    program = _program(policy)
    chosen = {item.name: _present(program, item) for item in program.inputs if item.role == "param"}
    return st.fixed_dictionaries({}, optional=chosen)


def contexts(policy: Policy | Program) -> st.SearchStrategy[Row]:
    program = _program(policy)
    return st.fixed_dictionaries(
        {item.name: _values(program, item) for item in program.columns if item.role == "context"}
    )


def calls(policy: Policy | Program, max_size: int = 12) -> st.SearchStrategy[Call]:
    """Whole calls: candidates, k, params, context and history."""
    return st.builds(
        Call,
        candidates(policy, max_size=max_size),
        st.none() | st.integers(0, max_size),
        params(policy),
        contexts(policy),
        st.just([]) | candidates(policy, max_size=3),
    )


def _program(policy: Policy | Program) -> Program:
    return policy.program if isinstance(policy, Policy) else policy


def _values(program: Program, item: Input) -> st.SearchStrategy[Any]:
    present = _present(program, item)
    if not item.optional and item.default is None:
        return present
    return st.integers(0, 3).flatmap(lambda draw: st.none() if draw == 3 else present)


def _present(program: Program, item: Input) -> st.SearchStrategy[Any]:
    category = st.sampled_from([*_CATEGORIES, *Constants(program.nodes).codes])
    match item.kind:
        case Kind.FLAG:
            return st.booleans()
        case Kind.CATEGORY:
            return st.sampled_from(_CATEGORIES[:2]) | category
        case Kind.SET:
            return st.lists(category, max_size=3)
        case Kind.VECTOR:
            # A long vector repeats a short one: drawing each part would exhaust Hypothesis.
            part = st.sampled_from([0.0, 1.0, -1.0]) | st.floats(-4, 4, width=16)
            drawn = st.lists(part, min_size=min(item.size, 4), max_size=min(item.size, 4))
            return drawn.map(lambda parts: (parts * item.size)[: item.size])
    lo, hi = item.bounds.lo, item.bounds.hi
    # The policy's own constants are where its branches change.
    marks = {node.value for node in program.nodes if (node.op, node.kind) == (LITERAL, Kind.NUMBER)}
    marks |= {math.nextafter(mark, side) for mark in (0.0, *marks) for side in (-math.inf, math.inf)}
    edges = [0.0, 1.0, 0.5, -1.0, *(end for end in (lo, hi) if abs(end) < 1e100), *sorted(marks)]
    near = min(max(0.0, lo), hi)
    usual_lo, usual_hi = max(lo, near - 100), min(hi, near + 100)
    grid = [min(usual_lo + (usual_hi - usual_lo) * step / 20, hi) for step in range(21)]
    return st.one_of(
        st.sampled_from([value for value in (near, *edges) if lo <= value <= hi]),
        st.sampled_from(grid),
        st.floats(usual_lo, usual_hi),
        st.floats(lo, hi),
    )
