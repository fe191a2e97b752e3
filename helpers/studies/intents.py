"""The intent paper's measurements, repeated over seeds."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from helpers.analysis import basins, geometry
from helpers.analysis.arrays import last, stack
from helpers.analysis.fixed_points import find_fixed_points
from helpers.analysis.survey import Survey
from helpers.data.dataset import Dataset
from helpers.errors import TrainingError
from helpers.networks.training import train
from helpers.storage import cache_dir
from helpers.studies.grid import Row, tabulate
from helpers.studies.sweep import sweep

Shapes = Sequence[tuple[str, int]]  # a cell, and one size for both its embedding and its state
COASTING_STEPS = (0, 1, 2, 5, 10, 20, 50, 100, 200)


def size_sweep(data: Dataset, seeds: int, **grid: Any) -> pd.DataFrame:
    """The runs behind Figure 4. They collect in the cache, so an interrupted sweep resumes."""
    table = sweep(data, cache_dir() / "sweep.csv", seeds=range(seeds), progress=seeds > 2, **grid)
    if table.error.notna().any():
        raise TrainingError(f"A run of the sweep failed: {table.error.dropna().iloc[0]}")
    return table


def size_effects(sweep: pd.DataFrame) -> pd.DataFrame:
    """For each cell, how much the dimensionality changes when each size doubles, and twice its standard error.

    Hidden sizes under 10 are left out, because there the size caps the dimensionality.
    """
    sizes, rows = ["embed_dim", "hidden_dim"], {}
    for cell, runs in sweep[sweep.hidden_dim >= 10].groupby("cell"):
        x = np.log2(runs[sizes].to_numpy())
        x, y = x - x.mean(0), runs.dimensionality - runs.dimensionality.mean()
        slope = np.linalg.pinv(x) @ y
        rows[cell] = [*slope, *2 * np.std(y - x @ slope) * np.sqrt(np.diag(np.linalg.pinv(x.T @ x)))]
    return pd.DataFrame(rows, pd.MultiIndex.from_product([["slope", "margin"], sizes])).T


def size_grid(sweep: pd.DataFrame, n_intents: int) -> pd.DataFrame:
    """For each cell and pair of sizes: mean `accuracy`, median dimensionality `d`, and whether it is `thrifty`.

    A thrifty network has d below N - 1, and is within half a point of the best hidden size's accuracy.
    """
    grid = sweep.groupby(["cell", "embed_dim", "hidden_dim"]).agg(
        accuracy=("test_accuracy", "mean"), d=("dimensionality", "median")
    )
    best = grid.accuracy.groupby(["cell", "embed_dim"]).transform("max")
    return grid.assign(thrifty=(grid.d < n_intents - 1) & (grid.accuracy > best - 0.005))


def geometry_table(data: Dataset, shapes: Shapes, seeds: int) -> pd.DataFrame:
    """Dimensionality, clusters and alignment: one row for each network, trained or not, and each kind of unit."""
    test = data.split().test

    def measure(shape: tuple[str, int], seed: int, trained: bool) -> Iterator[Row]:
        model = train(data, shape[0], shape[1], shape[1], seed, max_epochs=100 * trained, progress=False)
        seen = Survey.of(model, test)
        paths, states, labels = seen.paths, seen.states, seen.state_labels
        for scaled in (False, True):
            axes = geometry.principal_axes(states, scaled)
            d = axes.dimensionality()
            top, full = (geometry.cluster(axes.points(states, k), labels) for k in (d, None))
            ends = geometry.cluster(axes.points(seen.ends, d), test.labels)
            near, wide = (
                geometry.alignment(paths, test.labels, model.readout, model.intents, scaled, t)
                for t in (True, False)
            )
            yield {
                "network": model.name,
                "seed": seed,
                "trained": trained,
                "units": "scaled" if scaled else "raw",
                "test_accuracy": model.test_accuracy,
                "dimensionality": d,
                "participation_ratio": axes.participation_ratio(),
                "silhouette_top": top.silhouette,
                "silhouette_full": full.silhouette,
                "label_silhouette": full.label_silhouette,
                "agreement": top.agreement,
                "final_silhouette": ends.silhouette,
                "final_agreement": ends.agreement,
                "alignment": near.matched.mean(),
                "least_alignment": near.matched.min(),
                "alignment_full": wide.matched.mean(),
                "distance": near.distances.mean(),
                "distance_sd": near.distances.std(ddof=0),
            }

    return tabulate(measure, shapes, range(seeds), (True, False))


def fixed_point_table(data: Dataset, shapes: Shapes, seeds: int) -> pd.DataFrame:
    """One row a network: its fixed points' counts and radii, and where its sentences go if it runs on."""
    test = data.split().test

    def measure(shape: tuple[str, int], seed: int) -> Iterator[Row]:
        model = train(data, shape[0], shape[1], shape[1], seed, progress=False)
        paths = model.states(test.texts, full=True)
        found, ends = find_fixed_points(model, paths), last(paths)
        reached, links = basins.destinations(model, found, ends), basins.connections(model, found).to_numpy()
        restless = ends[reached == basins.UNSETTLED]
        homes = pd.Series(reached).groupby(np.array(test.labels)).agg(lambda rows: rows.mode()[0])
        row: Row = {
            "network": model.name,
            "seed": seed,
            "stable": found.stable.sum(),
            "index_1": np.sum(found.index == 1),
            "higher": np.sum(found.index > 1),
            "sign_sum": found.sign_sum,
            "slow": len(found.slow_points),
            "bridges": np.sum((links[:, 0] != links[:, 1]) & (links[:, 0] != basins.UNSETTLED)),
            "unsettled": np.mean(reached == basins.UNSETTLED),
            "circling": np.sum(basins.still_moving(model, restless)) / len(ends) if len(restless) else 0.0,
            "homes": homes[homes != basins.UNSETTLED].nunique(),
        }
        for units in ("scaled", "raw"):
            axes = geometry.principal_axes(stack(paths)[:, : shape[1]], units == "scaled")
            radii = pd.Series(np.linalg.norm(axes.points(found.points[:, : shape[1]], 3), axis=1))
            for k in range(3):
                ring = radii[found.index == k]
                row |= {f"radius_{k}_{units}": ring.mean(), f"radius_{k}_{units}_sd": ring.std(ddof=0)}
        orbit = basins.coast(model, ends, max(COASTING_STEPS))[list(COASTING_STEPS)]
        right = np.array(model.intents)[model.network.read(orbit).argmax(-1)] == np.array(test.labels)
        yield row | {f"accuracy_{steps}": share for steps, share in zip(COASTING_STEPS, right.mean(1))}

    return tabulate(measure, shapes, range(seeds))
