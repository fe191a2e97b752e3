"""Two ways to compute a sentence's value from left to right. Each is a hypothesis about a network."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from helpers.arithmetic.language import tokenize
from helpers.errors import InputError

_SIGN = {"+": 1, "-": -1}
Row = tuple[str, int, str, tuple[Any, ...]]  # the token, then the result, sign and stack after it


def _recursive(tokens: list[str]) -> Iterator[Row]:
    result, operator = 0, "+"
    stack: list[tuple[int, str]] = []
    for token in tokens:
        if token == "(":
            stack.append((result, operator))
            result, operator = 0, "+"  # the published pseudocode omits the second reset, and then fails
        elif token == ")":
            before, operator = stack.pop()
            result = before + _SIGN[operator] * result
        elif token in _SIGN:
            operator = token
        else:
            result += _SIGN[operator] * int(token)
        yield token, result, operator, tuple(stack)


def _cumulative(tokens: list[str]) -> Iterator[Row]:
    result, mode = 0, "+"
    stack: list[str] = []
    for token in tokens:
        if token == "(":
            stack.append(mode)
        elif token == ")":
            mode = stack.pop()
        elif token == "-":
            mode = "-" if mode == "+" else "+"
        elif token != "+":
            result += _SIGN[mode] * int(token)
        yield token, result, mode, tuple(stack)


def _rows(text: str, strategy: str) -> Iterator[Row]:
    if strategy not in ("recursive", "cumulative"):
        raise InputError(f"strategy must be 'recursive' or 'cumulative', not {strategy!r}.")
    return (_recursive if strategy == "recursive" else _cumulative)(tokenize(text))


def running_results(text: str, strategy: str) -> list[int]:
    """The result that the "recursive" or the "cumulative" strategy holds after each token."""
    return [row[1] for row in _rows(text, strategy)]


def modes(text: str) -> list[str]:
    """After each token, whether the cumulative strategy will add ("+") or subtract ("-") the next number."""
    return [row[2] for row in _rows(text, "cumulative")]


def trace(text: str, strategy: str) -> pd.DataFrame:
    """Everything that a strategy remembers, one row a token."""
    rows = [
        (*row[:3], " ".join(x if isinstance(x, str) else f"({x[0]},{x[1]})" for x in row[3]))
        for row in _rows(text, strategy)
    ]
    sign = "pending operator" if strategy == "recursive" else "mode"
    return pd.DataFrame(rows, columns=["token", "result", sign, "stack"], index=range(1, len(rows) + 1))
