"""The parsed tree. Spans take no part in equality, so two layouts of one policy give equal trees."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from policylang.diagnostics import Span


@dataclass(frozen=True)
class Syntax:
    span: Span = field(compare=False, repr=False)


@dataclass(frozen=True)
class Literal(Syntax):
    """A number (an int if written as one), a string or a boolean."""

    value: int | float | str | bool


@dataclass(frozen=True)
class Name(Syntax):
    name: str


@dataclass(frozen=True)
class Keyword(Syntax):
    key: Name
    value: "Expr"


@dataclass(frozen=True)
class Call(Syntax):
    """Infix and prefix operators are calls too."""

    callee: Name
    args: tuple["Expr", ...]
    keywords: tuple[Keyword, ...] = ()


@dataclass(frozen=True)
class Items(Syntax):
    items: tuple["Expr", ...]


@dataclass(frozen=True)
class Table(Syntax):
    entries: tuple[tuple["Expr", "Expr"], ...]


Expr = Literal | Name | Call | Items | Table


@dataclass(frozen=True)
class TypeName(Syntax):
    kind: Name
    size: Literal | None
    bounds: Items | None


@dataclass(frozen=True)
class Import(Syntax):
    path: Literal


@dataclass(frozen=True)
class Declaration(Syntax):
    """A signal, a context or a param."""

    role: str
    name: Name
    type: TypeName
    default: Expr | None = None
    optional: bool = False


@dataclass(frozen=True)
class Model(Syntax):
    name: Name
    path: Literal


@dataclass(frozen=True)
class Let(Syntax):
    name: Name
    value: Expr


@dataclass(frozen=True)
class Rule(Syntax):
    required: bool
    value: Expr
    text: str = field(compare=False)


@dataclass(frozen=True)
class Claim(Syntax):
    value: Expr


@dataclass(frozen=True)
class Result(Syntax):
    value: Expr


@dataclass(frozen=True)
class Broken(Syntax):
    """A statement that did not parse. Its name is kept, so that uses of it raise no second error."""

    name: Name | None


Statement = Import | Declaration | Model | Let | Rule | Claim | Result | Broken


def postorder(root: Expr) -> Iterator[Expr]:
    """Every expression after its parts, left to right. A loop, since a long sum is a very deep tree."""
    pending, visited = [root], []
    while pending:
        expr = pending.pop()
        visited.append(expr)
        match expr:
            case Call():
                pending += [*expr.args, *(keyword.value for keyword in expr.keywords)]
            case Items():
                pending += expr.items
            case Table():
                pending += [part for entry in expr.entries for part in entry]
    return reversed(visited)
