"""Running one measurement over many networks."""

import itertools
import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import joblib
import pandas as pd
from tqdm import tqdm

T = TypeVar("T")
Row = dict[str, Any]


def over(function: Callable[..., T], *axes: Sequence[Any]) -> list[T]:
    """`function` of each combination of `axes`, in order, on all cores."""
    combinations = list(itertools.product(*axes))
    results = joblib.Parallel(-1, prefer="threads", return_as="generator")(
        joblib.delayed(function)(*values) for values in combinations
    )
    return list(
        tqdm(results, total=len(combinations), leave=False, disable=bool(os.environ.get("RNNBOOK_QUIET")))
    )


def tabulate(function: Callable[..., Iterable[Row]], *axes: Sequence[Any]) -> pd.DataFrame:
    """One table of all the rows that `function` yields for each combination of `axes`."""
    return pd.DataFrame(
        [row for rows in over(lambda *values: list(function(*values)), *axes) for row in rows]
    )
