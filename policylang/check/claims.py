"""Reads `assert` statements, and holds them against what was proved."""

from policylang.check import constants
from policylang.check.graph import Claim, Program
from policylang.check.scope import Scope
from policylang.check.signatures import CLAIMS
from policylang.diagnostics import Diagnostic, Mistake, suggest
from policylang.operators.ranges import DOWN, FLAT, UNKNOWN, UP
from policylang.operators.record import NUMERIC
from policylang.syntax import tree

_FORMS = "write `assert increasing(signal)`, `assert decreasing(signal)` or `assert within(lo, hi)`"
_SEARCH = "`policyc fuzz` looks for a counterexample"


def read_claim(statement: tree.Claim, scope: Scope) -> Claim:
    match statement.value:
        case tree.Call(callee=tree.Name(name="within"), args=(lo, hi), keywords=()):
            return Claim(statement.span, bounds=constants.interval(lo, hi))
        case tree.Call(
            callee=tree.Name(name="increasing" | "decreasing" as way), args=(tree.Name() as x,), keywords=()
        ):
            item = scope.inputs.get(x.name)
            if x.name not in scope.definitions:
                raise scope.unknown(x)
            if item is None or item.role != "signal" or item.kind not in NUMERIC:
                raise Mistake(f"`{x.name}` is not a numeric signal", x.span, hint="name a signal: a number or a flag")
            return Claim(statement.span, x.name, UP if way == "increasing" else DOWN)
        case tree.Call(callee=callee) if callee.name not in CLAIMS and (near := suggest(callee.name, CLAIMS)):
            raise Mistake(f"unknown claim `{callee.name}`", callee.span, hint=near)
    raise Mistake("this cannot be asserted", statement.value.span, hint=_FORMS)


def objection(claim: Claim, program: Program) -> Diagnostic | None:
    """Why the claim is not proved, if it is not."""
    bounds, direction = program.ranges[program.score], program.directions.get(claim.signal, FLAT)
    if not bounds.inside(claim.bounds):
        shown = str(bounds) if str(bounds) != str(claim.bounds) else f"[{bounds.lo!r}, {bounds.hi!r}] with rounding"
        label, hint = f"the score lies in {shown}", f"widen the claim, or `clamp` the score; {_SEARCH}"
    elif direction in claim.direction:
        return None
    elif direction is UNKNOWN:
        label = f"the direction in `{claim.signal}` is unknown"
        hint = f"it may pull both ways, or pass through a model or two list operators; {_SEARCH}"
    else:
        label, hint = f"the score is {direction} in `{claim.signal}`", "reverse the claim, or the signal's sign"
    return Diagnostic(f"`{claim.span.brief}` is not proved", claim.span, label, hint)
