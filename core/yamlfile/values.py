"""A value of a document, and where it was written."""

import difflib
import re
from collections.abc import Iterable
from dataclasses import dataclass

from core.apis.validation import Problem
from core.errors import UserError
from core.text.escaping import printable

# What Go's YAML readers, and so kubectl, take for a number or a boolean. PyYAML's rule misses 0658 and 1e10.
_NOT_TEXT = re.compile(
    r"[-+]?(?:0x[0-9a-f_]+|0o[0-7_]+|0b[01_]+|(?:[0-9][0-9_]*(?:\.[0-9_]*)?|\.[0-9]+)(?:e[-+]?[0-9]+)?)"
    r"|y|n|yes|no|on|off|true|false",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Value:
    content: "str | list[Value] | dict[str, Value] | None"
    """A scalar is the text that was typed, whatever YAML would make of it."""
    source: str
    line: int = 0
    """For a mapping's value, the line of its key. 0 where there are no lines."""
    style: str = '"'
    """How a scalar was written: empty if bare, or else its quote or block sign."""

    @property
    def where(self) -> str:
        return f"{self.source}:{self.line}" if self.line else self.source

    @property
    def text(self) -> str:
        return self.content.strip() if isinstance(self.content, str) else ""

    @property
    def items(self) -> "list[Value]":
        """Less the empty ones, which are what commenting an entry out can leave behind."""
        return [item for item in self.content if item.content is not None] if isinstance(self.content, list) else []

    @property
    def entries(self) -> "dict[str, Value]":
        return self.content if isinstance(self.content, dict) else {}

    @property
    def lacks_quotes(self) -> bool:
        """Whether other programs would not read this as the text that was typed."""
        return not self.style and needs_quotes(self.text)

    def at(self, *place: str | int) -> "Value":
        """The value under these keys, in any letter case. What is absent is null, at its parent's line."""
        value = self
        for step in place:
            if isinstance(step, int):
                found = value.items[step : step + 1]
            else:
                found = [entry for key, entry in value.entries.items() if fold(key) == fold(step)]
            value = found[0] if found else Value(None, value.source, value.line)
        return value

    def note(self, message: str) -> str:
        return f"{self.where}: {message}"

    def mistake(self, message: str) -> UserError:
        return UserError(self.note(message))


def fold(word: str) -> str:
    return word.strip().lower()


def nearest(word: str, choices: Iterable[str]) -> str:
    """The choice of which `word` may be a misspelling, or the empty string."""
    folded = {fold(choice[:60]): choice for choice in choices}
    return next((folded[near] for near in difflib.get_close_matches(fold(word[:60]), folded, 1, 0.65)), "")


def needs_quotes(text: str) -> bool:
    return bool(_NOT_TEXT.fullmatch(text))


def refuse(found: Iterable[Problem], value: Value) -> None:
    """Raises the problems, if there are any, each at its line under `value`."""
    if lines := [_line(problem, value) for problem in found]:
        raise UserError("\n".join(lines))


def _line(problem: Problem, value: Value) -> str:
    """A key that is missing may be there under a wrong name, where unknown keys are ignored."""
    text, key = printable(str(problem), 400), problem.place[-1] if problem.place else 0
    parent = value.at(*problem.place[:-1])
    if isinstance(key, str) and (near := nearest(key, parent.entries)) and fold(near) != fold(key):
        return parent.at(near).note(f"{text}, or rename `{printable(near, 60)}`")
    return value.at(*problem.place).note(text)
