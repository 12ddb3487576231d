"""Builds the typed tree as Lark reduces each rule of the grammar."""

import json
import math
from dataclasses import replace
from typing import Any

from lark import Token, Transformer, v_args

from policylang.diagnostics import Mistake, Span
from policylang.syntax import tree


def span_of(first: Any, last: Any = None) -> Span:
    """From the start of one token or node to the end of another."""
    if last is not None:
        return span_of(first)._replace(end=span_of(last).end)
    return first.span if isinstance(first, tree.Syntax) else Span(first.source, first.start_pos, first.end_pos)


def _nodes(parts: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(part for part in parts if part is not None and not isinstance(part, Token))


@v_args(inline=True)
class TreeBuilder(Transformer[Token, Any]):
    def import_(self, word: Token, path: Token) -> tree.Import:
        return tree.Import(span_of(word, path), self.string(path))

    def input(self, word: Token, name: Token, _: Token, type: tree.TypeName, fallback: Any) -> tree.Declaration:
        optional = isinstance(fallback, Token)
        span = span_of(word, fallback or type)
        return tree.Declaration(span, word.value, self.name(name), type, None if optional else fallback, optional)

    def param(self, word: Token, name: Token, _: Token, type: tree.TypeName, __: Token, value: Any) -> tree.Declaration:
        return tree.Declaration(span_of(word, value), word.value, self.name(name), type, value)

    def model(self, word: Token, name: Token, _: Token, path: Token) -> tree.Model:
        return tree.Model(span_of(word, path), self.name(name), self.string(path))

    def let(self, word: Token, name: Token, _: Token, value: tree.Expr) -> tree.Let:
        return tree.Let(span_of(word, value), self.name(name), value)

    def rule(self, word: Token, value: tree.Expr) -> tree.Rule:
        return tree.Rule(span_of(word, value), word == "require", value, "")

    def claim(self, word: Token, value: tree.Expr) -> tree.Claim:
        return tree.Claim(span_of(word, value), value)

    def result(self, value: tree.Expr) -> tree.Result:
        return tree.Result(value.span, value)

    def type(self, kind: Token, size: tree.Literal | None, bounds: tree.Items | None) -> tree.TypeName:
        return tree.TypeName(span_of(kind, bounds or size or kind), self.name(kind), size, bounds)

    def size(self, *parts: Any) -> tree.Expr:
        return self.group(*parts)

    def bounds(self, _: Token, *parts: Any) -> tree.Items:
        return self.items(*parts)

    def fallback(self, *parts: Any) -> Any:
        return parts[-1]

    def infix(self, left: tree.Expr, symbol: Token, right: tree.Expr) -> tree.Call:
        return tree.Call(span_of(left, right), self.name(symbol), (left, right))

    def not_in(self, left: tree.Expr, negation: Token, symbol: Token, right: tree.Expr) -> tree.Call:
        return tree.Call(span_of(left, right), self.name(negation), (self.infix(left, symbol, right),))

    def prefix(self, symbol: Token, operand: tree.Expr) -> tree.Expr:
        span = span_of(symbol, operand)
        if symbol == "not":
            return tree.Call(span, self.name(symbol), (operand,))
        if isinstance(operand, tree.Literal) and not isinstance(operand.value, str | bool):
            return tree.Literal(span, -operand.value)  # so that a change of sign is a change of constant
        return tree.Call(span, tree.Name(span_of(symbol), "unary -"), (operand,))

    def number(self, token: Token) -> tree.Literal:
        if token != "inf" and math.isinf(float(token)):
            raise Mistake("this number is too large", span_of(token), "past float64's 1.8e308", "write a smaller one")
        return tree.Literal(span_of(token), int(token.lstrip("0") or 0) if token.isdigit() else float(token))

    def string(self, token: Token) -> tree.Literal:
        try:
            return tree.Literal(span_of(token), json.loads(token, strict=False))
        except ValueError:
            hint = "escapes are JSON's, such as \\\" \\\\ \\n \\u00e9; write a path with /"
            raise Mistake("unknown escape in a string", span_of(token), hint=hint) from None

    def boolean(self, token: Token) -> tree.Literal:
        return tree.Literal(span_of(token), token == "true")

    def name(self, token: Token) -> tree.Name:
        return tree.Name(span_of(token), token.value)

    def call(self, callee: Token, *parts: Any) -> tree.Call:
        args: list[tree.Expr] = []
        keywords: list[tree.Keyword] = []
        past_inputs = False
        for part in parts:
            if isinstance(part, tree.Keyword):
                keywords.append(part)
                past_inputs = True
            elif isinstance(part, Token):
                past_inputs |= part == ";"
            elif part is not None and past_inputs:
                hint = "inputs come first; after a `;` or a keyword, write `name=value`"
                raise Mistake("an input among the keywords", part.span, "has no name", hint)
            elif part is not None:
                args.append(part)
        return tree.Call(span_of(callee, parts[-1]), self.name(callee), tuple(args), tuple(keywords))

    def keyword(self, key: Token, _: Token, value: tree.Expr) -> tree.Keyword:
        return tree.Keyword(span_of(key, value), self.name(key), value)

    def group(self, opening: Token, inner: tree.Expr, closing: Token) -> tree.Expr:
        return replace(inner, span=span_of(opening, closing))

    def items(self, *parts: Any) -> tree.Items:
        return tree.Items(span_of(parts[0], parts[-1]), _nodes(parts))

    def table(self, *parts: Any) -> tree.Table:
        return tree.Table(span_of(parts[0], parts[-1]), _nodes(parts))

    def entry(self, key: tree.Expr, _: Token, value: tree.Expr) -> tuple[tree.Expr, tree.Expr]:
        return key, value
