"""Choosing where to descend from, until no new fixed point appears."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from helpers.analysis.arrays import unit
from helpers.analysis.descent import descend, speed
from helpers.analysis.systems import System
from helpers.networks.cells import Array

FIXED_SPEED = 1e-8  # the paper's threshold; a root must also pass the far stricter test in `_is_root`
WAVE = 256
MAX_ROUNDS = 40


def farthest_first(states: Array) -> Iterator[Array]:
    """Waves of rows of `states`, each row the farthest from all before it, so that few rows cover them all."""
    centred = np.subtract(states, states.mean(0), out=np.empty(states.shape, np.float32, order="F"))
    centred /= max(centred.max(), -centred.min()) or 1
    lengths = np.einsum("ij,ij->i", centred, centred)
    gaps, row = np.full(len(states), np.inf, np.float32), lengths.argmax()
    for first in range(0, len(states), WAVE):
        rows = []
        for _ in range(min(WAVE, len(states) - first)):
            rows.append(row)
            np.minimum(gaps, lengths + lengths[row] - 2 * (centred @ centred[row]), out=gaps)
            gaps[row] = -np.inf
            row = gaps.argmax()
        yield states[rows]


def distinct(points: Array, radius: float, known: Array | None = None) -> Array:
    """The rows that lie within `radius` of no earlier row and of no `known` point."""
    fresh = np.ones(len(points), bool)
    if known is not None and len(known) and len(points):
        fresh = KDTree(known).query(points)[0] > radius
    rows, kept = np.flatnonzero(fresh), []
    while len(rows):
        kept.append(rows[0])
        rows = rows[np.linalg.norm(points[rows] - points[rows[0]], axis=1) > radius]
    return np.array(kept, int)


class Search:
    """The roots, and the local minima of q that are not roots, that have been found so far."""

    def __init__(self, system: System, starts: Array, budget: int) -> None:
        self.budget = budget
        self.system, self.starts, self.rng = system, starts, np.random.default_rng(0)
        self.extent = max(1.0, starts.max(), -starts.min())
        # 6e-6 in float64: how near two points, or an eigenvalue and 1, may be and still count as equal.
        self.tolerance = system.precision ** (1 / 3)
        self.regular = self.singular = self.slow = np.empty((0, starts.shape[1]))

    def run(self, exhaustive: bool) -> bool:
        """Descend from the starts, then between and around each new point. False if the budget ran out first."""
        waves = farthest_first(self.starts)
        first = settled = next(waves)
        for _ in range(100):
            settled = self.system.step(settled)
        slowest = self.starts[np.argsort(speed(self.system, self.starts))[: WAVE // 4]]
        settled = settled[distinct(np.nan_to_num(settled), 0.05)]
        new = self.visit(self.starts if exhaustive else first, settled, slowest, np.zeros_like(first[:1]))
        # Bounded from here on, or a system with endless roots, such as h + sin(h), would never finish.
        limit = np.inf if self.system.trapped else 2 * max(self.extent, np.abs(new).max(initial=0))
        retries = 4
        for _ in range(MAX_ROUNDS):
            fresh = np.vstack([*self._near(new), *self._among(WAVE // 2), next(waves, first[:0])])
            new = self.visit(self.rng.permutation(fresh)[: self.budget], limit=limit)
            self.budget -= len(fresh)
            if self.budget <= 0:
                break
            if not len(new) and retries and self.sign_sum() not in (None, 1):
                retries -= 1
                new = self.visit(*self._near(self.slow[:32]), *self._among(4 * WAVE), limit=limit)
            elif not len(new):
                return True
        return False

    def _is_root(self, points: Array, q: Array) -> Array:
        size = 1 + np.linalg.norm(points, axis=1)
        return (q < FIXED_SPEED) & (np.sqrt(2 * q) < self.system.precision**0.75 * size)

    def _shifted(self, points: Array) -> Array:
        return np.eye(points.shape[1]) - np.nan_to_num(self.system.jacobian(points))

    def visit(self, *groups: Array, limit: float = np.inf) -> Array:
        """Descend from these states, record where they end, and return the new isolated roots."""
        starts = np.concatenate(groups)
        ends, q, stopped = descend(self.system, starts[np.isfinite(starts).all(1)], self.extent)
        order = np.argsort(q)
        order = order[np.isfinite(q[order]) & (np.abs(ends[order]).max(1) <= limit)]
        # Far outside the cube a gate can round to exactly 1, which makes any state look fixed.
        order = order[np.abs(ends[order, : self.system.trapped]).max(1, initial=0) <= 1 + 1e-9]
        ends, q, stopped = ends[order], q[order], stopped[order]
        root = self._is_root(ends, q)
        slow = ends[~root & stopped]
        self.slow = np.vstack([self.slow, slow[distinct(slow, 0.05, self.slow)[:WAVE]]])
        roots = ends[root][distinct(ends[root], self.tolerance, self.regular)]
        least = np.array([np.linalg.svd(self._shifted(p[None])[0], compute_uv=False)[-1] for p in roots])
        singular, new = roots[least < self.tolerance], roots[least >= self.tolerance]
        self.singular = np.vstack(
            [self.singular, singular[distinct(singular, 0.01, self.singular)[: 2 * WAVE]]]
        )
        self.regular = np.vstack([self.regular, new])
        return new

    def _near(self, points: Array) -> Iterator[Array]:
        """States along each point's slowest directions, towards its neighbours, and opposite it."""
        known = np.vstack([self.regular, self.singular[:8]])
        for point in points:
            values, vectors = np.linalg.eig(self._shifted(point[None])[0])
            directions = unit(vectors.T[np.argsort(np.abs(values))[:4]].real)
            for radius in (-1.5, -0.7, -0.2, 0.2, 0.7, 1.5):
                yield point + radius * self.extent * directions
            neighbours = known[np.argsort(np.linalg.norm(known - point, axis=1))[1:7]]
            yield from (point + share * (neighbours - point) for share in (0.25, 0.5))
            yield -point[None]

    def _among(self, count: int) -> Iterator[Array]:
        """Random mixtures of three known points, and those mixtures shaken."""
        known = np.vstack([self.regular, self.singular[:8], self.slow[:16]])
        if len(known):
            corners = known[self.rng.integers(len(known), size=(count, 3))]
            mixtures = np.einsum("nk,nkw->nw", self.rng.dirichlet([0.7] * 3, count), corners)
            yield mixtures
            yield mixtures + self.rng.normal(size=mixtures.shape) * self.extent * self.rng.random((count, 1))

    def sign_sum(self) -> int | None:
        """The sum of the signs of det(I - J), or None where theory does not fix it."""
        if not self.system.trapped or len(self.singular):
            return None
        return int(sum(np.linalg.slogdet(self._shifted(point[None])[0])[0] for point in self.regular))

    def continua(self) -> tuple[Array, list[Array]]:
        """Split the roots at which I - J is singular into isolated ones and connected sets."""
        points = self.singular
        if not len(points):
            return points, []
        # On a continuum, a step along the null direction leads to another root. Off one, it leads back.
        stride, extended = 0.02, np.zeros(len(points), bool)
        null = np.array([np.linalg.svd(self._shifted(p[None])[0])[2][-1] for p in points])
        for sign in (1, -1):
            ends, q, _ = descend(self.system, points + sign * stride * null, stride)
            extended |= self._is_root(ends, q) & (np.linalg.norm(ends - points, axis=1) > stride / 2)
        samples = points[extended]
        if len(samples) < 2:
            return points[~extended], [samples] * len(samples)
        # Two samples are joined if roots lie close to the whole segment between them.
        links = minimum_spanning_tree(cdist(samples, samples)).tocoo()
        for share in (0.2, 0.35, 0.5, 0.65, 0.8):
            between = samples[links.row] + share * (samples[links.col] - samples[links.row])
            ends, q, _ = descend(self.system, between, self.extent)
            strayed = np.linalg.norm(ends - between, axis=1) > links.data / 3
            links.data[strayed | ~self._is_root(ends, q)] = 0
        links.eliminate_zeros()
        count, group = connected_components(links, directed=False)
        return points[~extended], [samples[group == k] for k in range(count)]
