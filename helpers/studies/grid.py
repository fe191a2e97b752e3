"""Running one measurement over many networks."""

import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import joblib
import pandas as pd
from threadpoolctl import threadpool_limits
from tqdm import tqdm

T = TypeVar("T")
Row = dict[str, Any]


def side_by_side(
    function: Callable[..., T], calls: Iterable[Sequence[Any]], jobs: int | None = None, ordered: bool = False
) -> Iterator[T]:
    """`function` of each tuple of arguments, `jobs` at a time: by default, one a core.

    These are threads, because the compiled epoch releases the GIL. They share each compiled program, and a
    kill leaves no worker behind.
    """
    order = "generator" if ordered else "generator_unordered"
    parallel = joblib.Parallel(jobs or -1, prefer="threads", batch_size=1, return_as=order)
    with threadpool_limits(1, "blas"):  # the cores are taken, so BLAS's own threads would only spin
        yield from parallel(joblib.delayed(function)(*arguments) for arguments in calls)


def over(function: Callable[..., T], *axes: Sequence[Any]) -> list[T]:
    """`function` of each combination of `axes`, in order, on all cores."""
    calls, quiet = list(itertools.product(*axes)), bool(os.environ.get("RNNBOOK_BATCH"))
    return list(
        tqdm(side_by_side(function, calls, ordered=True), total=len(calls), leave=False, disable=quiet)
    )


def tabulate(function: Callable[..., Iterable[Row]], *axes: Sequence[Any]) -> pd.DataFrame:
    """One table of all the rows that `function` yields for each combination of `axes`."""
    groups = over(lambda *values: list(function(*values)), *axes)
    return pd.DataFrame(list(itertools.chain.from_iterable(groups)))
