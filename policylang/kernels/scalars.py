"""Branch-free steps on one value. Each is an instruction or two: quick to compile, and they vectorise."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

_REAL = types.float64


def _instructions(*inputs: Any, result: Any = _REAL) -> Callable[[Callable[..., Any]], Any]:
    """Makes a Numba function of one that writes LLVM instructions."""

    def decorate(write: Callable[..., Any]) -> Any:
        typed = result(*inputs), lambda context, builder, signature, args: write(builder, *args)
        by_arity = [lambda typing, a: typed, lambda typing, a, b: typed, lambda typing, a, b, c: typed]
        return intrinsic(by_arity[len(inputs) - 1])

    return decorate


@_instructions(_REAL, _REAL)
def lesser(builder: Any, x: Any, y: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", y, x), y, x)


@_instructions(_REAL, _REAL)
def greater(builder: Any, x: Any, y: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", y, x), y, x)


@_instructions(types.boolean, _REAL, _REAL)
def pick(builder: Any, condition: Any, x: Any, y: Any) -> Any:
    return builder.select(condition, x, y)


@_instructions(_REAL, _REAL)
def tainted(builder: Any, value: Any, source: Any) -> Any:
    """`value`, or NaN if `source` has overflowed: x - x is 0 for every finite x, and NaN otherwise."""
    return builder.fsub(value, builder.fsub(source, source))


@_instructions(types.boolean)
def flag(builder: Any, condition: Any) -> Any:
    return builder.uitofp(condition, ir.DoubleType())
