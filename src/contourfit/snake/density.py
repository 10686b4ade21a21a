"""The kernel density of an edge map, with each part of the paper's method."""

import math
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from contourfit._core.density import MAX_NEIGHBOURS, KernelSum
from contourfit._core.threads import thread_count
from contourfit._parameters import check_number
from contourfit._typing import Points, Reals
from contourfit.images.filters import gaussian
from contourfit.snake.inputs import as_edge_map, as_plane_image, as_points
from contourfit.snake.samples import chosen_kernels, pixel_centres

_TERMS_PER_CALL = 1 << 26  # at most; returning to Python lets Ctrl-C through
_TOLERANCE = 1e-4
_PROBE = 1e-3  # for finite differences
_TRACE_STEPS = 20


class EdgeDensity:
    """The probability density of an edge map: a Gaussian kernel on every edge pixel.

    Equation numbers are those of Ozertem and Erdogmus, "A nonparametric approach for active
    contours". Points are (row, column), with pixel centres at integers.

    Parameters
    ----------
    edge_map : (H, W) array
        Binary, as in (2), or continuous and not negative. Its values, divided by their sum, weigh
        the kernels (5).
    bandwidth : "knn" or float
        A number is every kernel's standard deviation in pixels; raising it closes gaps and rounds
        corners. With "knn" a kernel's variance is its mean distance to `n_neighbors` others, which
        flattens stray pixels.
    n_neighbors : int
        Raising it makes larger clumps count as stray.
    smoothing : float
        Blur the edge map first, by this many pixels: forms (i) and (iii) of (3).
    cutoff : float or None
        Kernels below exp(-cutoff² / 2) of a point's largest may be left out of its sum. The test
        is relative, so it holds at any distance from the edges. None sums every kernel.
    n_threads : int or None
        None uses every core.

    Attributes
    ----------
    shape : tuple of int
    points : (n, 2) ndarray
        The centres of the kernels.
    weights, bandwidths : (n,) ndarray
        Their weights, which sum to 1, and their standard deviations.
    kernel_sum : object
        For compiled callers; see `contourfit/_core/density.pxd`.
    """

    shape: tuple[int, ...]
    kernel_sum: KernelSum
    n_threads: int | None

    def __init__(
        self,
        edge_map: ArrayLike,
        *,
        bandwidth: Literal["knn"] | float = "knn",
        n_neighbors: int = 5,
        smoothing: float = 0.0,
        cutoff: float | None = 5.0,
        n_threads: int | None = None,
    ) -> None:
        if bandwidth != "knn":
            check_number(bandwidth, 'bandwidth, unless it is "knn",', 1e-3, 1e6)
        check_number(n_neighbors, "n_neighbors", 1, MAX_NEIGHBOURS, whole=True)
        image = as_edge_map(edge_map)
        check_number(smoothing, "smoothing", 0, max(image.shape))
        if cutoff is not None:
            check_number(cutoff, "cutoff", 1)
        threads = thread_count(n_threads)

        strength = gaussian(image.planes[0], smoothing) if smoothing else image.planes[0]
        marks = np.flatnonzero(strength > 0)
        if not len(marks):
            raise ValueError("the edge map has no edge: every pixel is 0")
        points, weights = pixel_centres(marks, image.shape), strength.take(marks).astype(float)
        variances = np.full(len(points), 1.0 if bandwidth == "knn" else float(bandwidth) ** 2)
        if bandwidth == "knn" and len(points) > 1:
            k, diagonal = min(n_neighbors, len(points) - 1), math.hypot(*image.shape)
            index = KernelSum(points, weights, variances, 0)
            variances = index.neighbour_distances(k, diagonal, threads)
        self.shape, self.n_threads = image.shape, n_threads
        self.kernel_sum = KernelSum(points, weights / weights.sum(), variances, cutoff or math.inf)

    @classmethod
    def from_image(cls, image: ArrayLike, **options: object) -> EdgeDensity:
        """Use a grey image's squared gradient as the edge map: form (ii) of (3).

        `options` are the constructor's; `smoothing` gives form (iii).
        """
        plane = as_plane_image(image, "the image").to_array().astype(np.float64)
        slopes = [np.gradient(plane, axis=axis) for axis in (0, 1) if plane.shape[axis] > 1]
        squared = sum((slope**2 for slope in slopes), np.zeros(plane.shape))
        return cls(squared / (squared.max() or 1), **options)  # type: ignore[arg-type]

    @classmethod
    def _of_samples(
        cls, samples: KernelSum, shape: tuple[int, ...], n_threads: int | None
    ) -> EdgeDensity:
        density = cls.__new__(cls)
        weights = samples.weights / samples.weights.sum()
        density.shape, density.n_threads = shape, n_threads
        density.kernel_sum = KernelSum(samples.points, weights, samples.variances, samples.cutoff)
        return density

    @property
    def points(self) -> Points:
        return self.kernel_sum.points

    @property
    def weights(self) -> Reals:
        return self.kernel_sum.weights

    @property
    def bandwidths(self) -> Reals:
        return np.sqrt(self.kernel_sum.variances)

    def pdf(self, points: ArrayLike | None = None) -> Reals:
        """Return the density (4) at points of shape (..., 2), or by default at every pixel."""
        if points is None:
            points = np.moveaxis(np.indices(self.shape), 0, -1)
        at = as_points(points, "points")
        return np.exp(self._evaluate(self.kernel_sum, at)[0]).reshape(at.shape[:-1])

    def objective(self, points: ArrayLike, *, snake_variance: float = 0.0) -> float:
        """Return (8), the inner product of this density with that of a snake's points.

        `snake_variance` is the variance Λ of the snake's own kernels.
        """
        at = as_points(points, "points")
        return float(np.exp(self._evaluate(self._widened(snake_variance), at)[0]).mean())

    def project(
        self, points: ArrayLike, *, snake_variance: float = 0.0, max_iter: int = 1000
    ) -> Points:
        """Iterate (10), which takes each point to a mode of the density; `max_iter=1` is one step.

        Points slide along a ridge as well as onto it; `trace` covers the ridge instead.
        """
        check_number(max_iter, "max_iter", 1, whole=True)
        kernels, start = self._widened(snake_variance), as_points(points, "points")
        at = np.empty((start.size // 2, 2))
        moving, places = start.reshape(-1, 2), np.arange(len(at))
        for _ in range(max_iter):
            shifts = self._evaluate(kernels, moving)[1]
            moving = moving + shifts
            going = np.abs(shifts[:, 0]) + np.abs(shifts[:, 1]) > _TOLERANCE
            if not going.all():
                at[places[~going]] = moving[~going]
                moving, places = moving.compress(going, axis=0), places[going]
            if not len(moving):
                break
        at[:, 0][places], at[:, 1][places] = moving.T
        return at.reshape(start.shape)

    def trace(
        self,
        points: ArrayLike | None = None,
        *,
        resolution: float = 1.0,
        n_directions: int = 20,
        floor: float = 0.5,
        random_state: int | np.random.Generator | None = 0,
    ) -> Points:
        """Cover the ridges that `points` lead to, by Table I's perturbing and reprojecting.

        Parameters
        ----------
        points : (n, 2) array, optional
            The start; by default the pixels of the frame.
        resolution : float
            The distance between neighbouring points of the result, and the size of a perturbation.
        n_directions : int
            Perturbations of each point. Raising it passes sharp corners more surely.
        floor : float
            Where the density is below this share of its median over the edge pixels, there is no
            ridge. Raising it drops more clutter, and widens gaps.
        random_state : int, Generator or None

        Returns
        -------
        (m, 2) ndarray
            Points in no order. `segment_edges` gives ordered contours, with their gaps closed.
        """
        check_number(resolution, "resolution", 0.01)
        check_number(n_directions, "n_directions", 1, whole=True)
        check_number(floor, "floor", 0, 1)
        rng = np.random.default_rng(random_state)
        heights = self.pdf(self.points)
        level = floor * np.quantile(heights, 0.5, weights=self.weights, method="inverted_cdf")
        if points is None:
            frame = np.ones(self.shape, np.bool_)
            frame[1:-1, 1:-1] = False
            points = pixel_centres(np.flatnonzero(frame), self.shape)
        ridges = chosen_kernels(self.kernel_sum, heights >= level)
        front = as_points(points, "points").reshape(-1, 2)
        for _ in range(_TRACE_STEPS):
            front = front + self._evaluate(ridges, front)[1]
        found: dict[tuple[float, ...], Points] = {}
        while len(front):
            front = self._across_ridge(ridges, front)
            front = front[self.pdf(front) >= level]
            cells = map(tuple, np.rint(front / resolution).tolist())
            fresh = {c: point for c, point in zip(cells, front, strict=True) if c not in found}
            found |= fresh
            angles = rng.uniform(0, 2 * np.pi, len(fresh) * n_directions)
            front = np.reshape(list(fresh.values()), (-1, 2)).repeat(n_directions, axis=0)
            front += resolution * np.column_stack([np.sin(angles), np.cos(angles)])
        return np.reshape(list(found.values()), (-1, 2))

    def _across_ridge(self, kernels: KernelSum, points: Points) -> Points:
        """Iterate (10), but only in the direction in which the density bends down most."""
        probes = np.array([[0, 0], [_PROBE, 0], [0, _PROBE]])
        for _ in range(_TRACE_STEPS):
            shifts = self._evaluate(kernels, points[:, None] + probes)[1].reshape(-1, 3, 2)
            bends = shifts[:, 1:] - shifts[:, :1]
            normals = np.linalg.eigh(bends + bends.mT).eigenvectors[..., 0]
            moves = np.vecdot(shifts[:, 0], normals)
            points = points + moves[:, None] * normals
            if np.abs(moves).max() < _PROBE:
                break
        return points

    def _widened(self, snake_variance: float) -> KernelSum:
        check_number(snake_variance, "snake_variance", 0, 1e12)
        kernels = self.kernel_sum
        if not snake_variance:
            return kernels
        variances = kernels.variances + snake_variance
        return KernelSum(kernels.points, kernels.weights, variances, kernels.cutoff)

    def _evaluate(self, kernels: KernelSum, points: Points) -> tuple[Reals, Points]:
        flat, threads = points.reshape(-1, 2), thread_count(self.n_threads)
        size = max(_TERMS_PER_CALL // (len(kernels.points) + 1), 16)
        if len(flat) <= size:
            return kernels.evaluate(flat, threads)
        parts = np.array_split(flat, len(flat) // size + 1)
        logs, shifts = zip(*(kernels.evaluate(part, threads) for part in parts), strict=True)
        return np.concatenate(logs), np.concatenate(shifts)
