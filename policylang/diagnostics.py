"""A mistake in a policy as data, and its two renderings: text for people, JSON for tools."""

import difflib
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

_SHOWN_WIDTH = 160


@dataclass(frozen=True)
class Source:
    path: str
    text: str = field(default="", repr=False)


class Span(NamedTuple):
    source: Source
    start: int = 0
    end: int = 0

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def brief(self) -> str:
        """The text on one short line, to quote in a message."""
        return shorten(" ".join(self.text.split()))

    def locate(self, offset: int) -> tuple[int, int]:
        """The line and column of an offset, both from 1."""
        text = self.source.text
        return text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset)

    def __str__(self) -> str:
        line, column = self.locate(self.start)
        return f"{self.source.path}:{line}:{column}"


@dataclass(frozen=True)
class Diagnostic:
    title: str
    span: Span
    label: str = ""
    hint: str = ""
    severity: Literal["error", "warning"] = "error"

    def render(self) -> str:
        number, column = self.span.locate(self.span.start)
        gutter = " " * max(len(str(number)), 2)
        lines = [f"{self.severity}: {self.title}", f"{gutter}--> {self.span}"]
        if self.span.source.text:
            skipped = max(0, min(column - 1 - _SHOWN_WIDTH // 2, len(self._line()) - _SHOWN_WIDTH))
            line = self._line()[skipped : skipped + _SHOWN_WIDTH].replace("\t", " ")
            before = line[: column - 1 - skipped]
            marked = line[len(before) : len(before) + self.span.end - self.span.start]
            lines += [
                f"{gutter} |",
                f"{number:>{len(gutter)}} | {line}",
                f"{gutter} | {' ' * _width(before)}{'^' * max(_width(marked), 1)} {self.label}".rstrip(),
            ]
        if self.hint:
            lines += [f"{gutter} |", *(f"{gutter} = {line}" for line in self.hint.split("\n"))]
        return "\n".join(map(printable, lines))

    def as_json(self) -> dict[str, Any]:
        line, column = self.span.locate(self.span.start)
        end_line, end_column = self.span.locate(self.span.end)
        return {
            "severity": self.severity,
            "message": self.title,
            "file": self.span.source.path,
            "line": line,
            "column": column,
            "end_line": end_line,
            "end_column": end_column,
            "source": self._line(),
            "label": self.label,
            "hint": self.hint,
        }

    def _line(self) -> str:
        text = self.span.source.text
        start = text.rfind("\n", 0, self.span.start) + 1
        return text[start:].partition("\n")[0].rstrip("\r")


class Mistake(Exception):
    """Ends the checking of one statement or call. The pass that catches it records it and goes on."""

    def __init__(self, title: str, span: Span, label: str = "", hint: str = "") -> None:
        self.diagnostic = Diagnostic(title, span, label, hint)


def printable(text: str) -> str:
    """The text with control characters spelled out, so that a terminal shows them and does not obey them."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def shorten(text: str, width: int = 60) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


def listed(names: Iterable[object]) -> str:
    return shorten(", ".join(f"`{name}`" for name in names), 300)


def suggest(name: str, known: Iterable[str]) -> str:
    """ "did you mean `x`?" for the nearest known name, or nothing if none is near."""
    by_lower = {candidate.lower(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name.lower(), by_lower, n=1)
    return f"did you mean `{by_lower[nearest[0]]}`?" if nearest else ""


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in printable(text))
