"""Classical snakes, each with the grid of settings that it is tuned over.

Every peer starts from an ellipse in the frame, whose size is one of its settings, and sees the
same edge strength: a Gaussian gradient, or the blurred map where the image is an edge map.
`travel` is the number of iterations for each pixel of the image's side; more can leak.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from skimage import segmentation
from skimage.draw import polygon2mask
from sklearn.model_selection import ParameterGrid

from benchmarks.data import Split
from contourfit.metrics import dice


class Peer(NamedTuple):
    segment: Callable[..., np.ndarray]
    grid: dict[str, list] | list[dict[str, list]]

    def tuned(self, train: Split) -> Callable[[np.ndarray], np.ndarray]:
        candidates = [partial(self.segment, **settings) for settings in ParameterGrid(self.grid)]
        return max(candidates, key=lambda candidate: mean_dice(candidate, train))


def mean_dice(segment, split: Split) -> float:
    return float(np.mean([dice(mask, segment(image)) for image, mask in zip(*split, strict=True)]))


def _strength(image, sigma):
    grey = np.atleast_3d(image).mean(axis=2, dtype=np.float32)
    if np.all((grey == 0) | (grey == grey.max())):
        strength = ndimage.gaussian_filter(grey, sigma)
    else:
        strength = ndimage.gaussian_gradient_magnitude(grey, sigma)
    return strength / strength.max()


def _ring(shape, start):
    angles = np.linspace(0, 2 * np.pi, np.clip(sum(shape[:2]) // 2, 40, 400), endpoint=False)
    half = (np.array(shape[:2]) - 1) / 2
    return half * (1 + start * np.column_stack([np.sin(angles), np.cos(angles)])).clip(0.02, 1.98)


def ellipse(image, start):
    rows, cols = (np.linspace(-1, 1, size) for size in image.shape[:2])
    inside = np.hypot(rows[:, None], cols) < start
    return np.pad(inside[1:-1, 1:-1], 1)


def active_contour(image, start, sigma, alpha, beta, max_num_iter=1000):
    curve = segmentation.active_contour(
        _strength(image, sigma),
        _ring(image.shape, start),
        alpha=alpha,
        beta=beta,
        w_line=1,
        w_edge=0,
        gamma=0.03,
        max_num_iter=max_num_iter,
    )
    return polygon2mask(image.shape[:2], curve)


def gvf_snake(image, start, sigma, mu, alpha):
    """Xu and Prince's snake: the edge map's gradient, diffused and normalised, is the force."""
    slopes = np.array(np.gradient(_strength(image, sigma)))
    hold, flow = (slopes**2).sum(axis=0), slopes.copy()
    for _ in range(max(image.shape)):
        flow += mu * ndimage.laplace(flow, axes=(1, 2)) - hold * (flow - slopes)
    flow /= np.hypot(*flow) + 1e-10
    curve = _ring(image.shape, start)
    bend = 2 - 2 * np.cos(2 * np.pi * np.fft.fftfreq(len(curve)))[:, None]
    for _ in range(2 * max(image.shape)):
        force = [ndimage.map_coordinates(part, curve.T, order=1, mode="nearest") for part in flow]
        spectrum = np.fft.fft(curve + 0.5 * np.transpose(force), axis=0)
        curve = np.fft.ifft(spectrum / (1 + alpha * bend + 0.2 * bend**2), axis=0).real
        arc = np.cumsum(np.hypot(*(curve - np.roll(curve, 1, axis=0)).T) + 1e-9)
        even = np.linspace(0, arc[-1], len(curve), endpoint=False)
        curve = np.column_stack([np.interp(even, arc, axis, period=arc[-1]) for axis in curve.T])
    return polygon2mask(image.shape[:2], curve)


def _balloon(start):
    return 1 if start < 0.5 else -1


def morphological_geodesic(image, start, sigma, threshold, travel, smoothing=1):
    return segmentation.morphological_geodesic_active_contour(
        1 / (1 + 4 * _strength(image, sigma)),
        int(travel * max(image.shape)),
        ellipse(image, start),
        smoothing=smoothing,
        threshold=1 / (1 + 4 * threshold),
        balloon=_balloon(start),
    )


def itk_geodesic(image, start, sigma, threshold, propagation, travel):
    speed = 1 / (1 + (_strength(image, sigma) / threshold) ** 4)
    level_set = sitk.GeodesicActiveContourLevelSet(
        sitk.GetImageFromArray(np.float32(0.5) - ellipse(image, start)),
        sitk.GetImageFromArray(speed),
        maximumRMSError=0.005,
        propagationScaling=_balloon(start) * propagation,
        curvatureScaling=0.5,
        advectionScaling=1.0,
        numberOfIterations=int(travel * max(image.shape)),
    )
    return sitk.GetArrayFromImage(level_set) < 0


PEERS = {
    "`active_contour`": Peer(
        active_contour,
        {"start": [0.7, 1.0], "sigma": [1.5, 3], "alpha": [0.01, 0.1], "beta": [0.1, 2]},
    ),
    "GVF snake": Peer(
        gvf_snake,
        {"start": [0.7, 1.0, 1.3], "sigma": [1.5, 3], "mu": [0.05, 0.2], "alpha": [0.1, 1]},
    ),
    "Morphological geodesic": Peer(
        morphological_geodesic,
        [
            {
                "start": [0.3, 0.8],
                "sigma": [1.5, 3],
                "threshold": [0.15, 0.3, 0.5],
                "travel": [0.3],
            },
            {"start": [1.3], "sigma": [1, 2], "threshold": [0.15, 0.3, 0.5], "travel": [0.35, 0.7]},
            {  # from the frame, far enough for a spiral, and smooth enough to pass clutter
                "start": [1.5],
                "sigma": [1.5, 2, 2.5],
                "threshold": [0.2, 0.45],
                "smoothing": [1, 2, 3],
                "travel": [1.5],
            },
        ],
    ),
    "SimpleITK geodesic": Peer(
        itk_geodesic,
        [
            {"sigma": [1.5, 3], "threshold": [0.2, 0.4], **start}
            for start in (
                {"start": [0.3, 0.8], "propagation": [0.3, 1], "travel": [2]},
                {"start": [1.3], "propagation": [1], "travel": [4]},
            )
        ],
    ),
    "Ellipse": Peer(ellipse, {"start": np.arange(0.4, 0.9, 0.02).tolist()}),
}
