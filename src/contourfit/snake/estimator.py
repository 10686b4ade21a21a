"""The snake as a scikit-learn estimator."""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone

from contourfit._core.threads import thread_count
from contourfit._parameters import check_choice, check_number
from contourfit._typing import Callback, Labels, Output, Points
from contourfit.base import ContourEstimator
from contourfit.images.collection import Collection, as_batch
from contourfit.images.image import Image, as_seeds
from contourfit.objects.labels import components
from contourfit.segmentation import Segmentation
from contourfit.snake.curves import Curves
from contourfit.snake.density import EdgeDensity
from contourfit.snake.edges import Edges
from contourfit.snake.evolution import aligned
from contourfit.snake.inputs import as_box, as_start
from contourfit.snake.lines import FOLLOWS, edges_to_follow
from contourfit.snake.model import fit_edge_maps
from contourfit.snake.run import DEFAULT_MAX_ITER, Run

Follow = Literal["auto", "edge", "bright", "dark"]

_ONE_OBJECT = 0.98  # the share of a mask's foreground in its largest part


class NonparametricSnake(ContourEstimator):
    """A snake that climbs a kernel density of edge samples, on an edge map that it learns.

    It outlines 2-D objects from nothing, a box or a rough curve, traces lines, and tracks.
    `segment` and `track` also work before `fit`, on the image's gradient.

    Parameters
    ----------
    edge_map : {"auto", "learned", "gradient", "precomputed"}
        "learned" takes the gradient of a learned probability of being object. "gradient" takes
        the image's own, and fits its scale, threshold and offset; it is faster, but needs clean
        edges. "precomputed" says that the images are edge maps, as thin binary outlines always
        are taken to be. "auto" is "learned", unless one of the others does as well on clean
        training images or far better on hard ones.
    objects : {"auto", "one", "all"}
        Whether `predict` finds the central object of each image, or all objects. "auto" means
        "one" if no training mask holds more, and none is mostly unlabelled.
    scale : float, optional
        The blur under the gradient, unless `fit` finds a better one, and half the width of the
        lines to follow. Raising it suits more noise and wider lines. By default two pixels.
    max_iter : int
        The most steps to take before warning.
    spacing : float or (float, float), optional
        The size of the training images' pixels, and the unit of `scale`.
    channel_axis : int, optional
        Needed only where the shapes of images and masks leave it open.
    n_threads : int, optional
        By default every core. Results do not depend on it.
    random_state : int, RandomState or None
        Seeds the training.

    Attributes
    ----------
    objects_ : {"one", "all"}
    edge_maps_ : EdgeMaps
        The fitted edge maps for whole frames (`frame`), single objects (`box`) and binary
        outlines (`drawing`). The manual's page on the snake explains their fields.
    """

    def __init__(
        self,
        *,
        edge_map: Literal["auto", "learned", "gradient", "precomputed"] = "auto",
        objects: Literal["auto", "one", "all"] = "auto",
        scale: float | None = None,
        max_iter: int = DEFAULT_MAX_ITER,
        spacing: ArrayLike | None = None,
        channel_axis: int | None = None,
        n_threads: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.edge_map = edge_map
        self.objects = objects
        self.scale = scale
        self.max_iter = max_iter
        self.spacing = spacing
        self.channel_axis = channel_axis
        self.n_threads = n_threads
        self.random_state = random_state

    def fit(self, images: Collection, masks: Collection | None = None) -> Self:
        """Learn the edge map from crops of one object each, or from whole labelled frames.

        Parameters
        ----------
        images : list of arrays, or array
            2-D, with or without channels.
        masks : list of arrays or array, optional
            0 is background, each positive value is an object, and -1 is unlabelled. Without masks
            nothing is learned, and the snake follows the gradient.
        """
        check_choice(self.edge_map, "edge_map", ("auto", "learned", "gradient", "precomputed"))
        check_choice(self.objects, "objects", ("auto", "one", "all"))
        check_number(self.max_iter, "max_iter", 1, whole=True)
        n_threads = thread_count(self.n_threads)
        seed = self._seed()
        training = self._parse_training(images, masks)
        if training.layout.ndim != 2:
            raise ValueError(
                f"the snake segments 2-D images, but {training.images[0].name} is a volume of "
                f"shape {training.images[0].shape}; use ProbabilisticContour, or channel_axis="
            )
        one = self.objects == "one" or (
            self.objects == "auto"
            and masks is not None
            and all(map(_is_one, training.labels, training.images, strict=True))
        )
        scale = self._scale(training.images[0])
        self.edge_maps_ = fit_edge_maps(
            training, self.edge_map, scale, one=one, seed=seed, n_threads=n_threads
        )
        self.objects_ = "one" if one else "all"
        self._remember(training)
        return self

    def segment(
        self,
        image: ArrayLike,
        *,
        box: ArrayLike | None = None,
        init: ArrayLike | None = None,
        closed: bool = True,
        fixed_ends: bool = False,
        follow: Follow = "auto",
        seeds: ArrayLike | None = None,
        spacing: ArrayLike | None = None,
        callback: Callback | None = None,
    ) -> Segmentation:
        """Outline the objects of one image, the object in a box, or what a rough curve is near.

        Parameters
        ----------
        image : array
            Laid out as the training images were.
        box : (row0, col0, row1, col1), optional
            Half-open bounds, tight or loose, around one object.
        init : (n, 2) array, optional
            A curve of (row, column) points, inside the object, outside it or both.
        closed : bool
            False makes `init` an open curve. The result is one open contour and an empty mask.
        fixed_ends : bool
            Whether the ends of an open curve stay where they are.
        follow : {"auto", "edge", "bright", "dark"}
            Whether `init` seeks an edge or the middle of a line. "auto" gives an open curve the
            one with the most contrast, and a closed curve the edge.
        seeds : integer array, optional
            Corrections, all of which are obeyed: 0 is unmarked, 1 background, 2 and up objects.
        spacing : float or (float, float), optional
            This image's pixel size, where it differs from the training images'.
        callback : callable, optional
            Called after each step with the share of the work that is done. Returning True
            cancels, and gives the result so far with `converged` false.

        Returns
        -------
        Segmentation
            Empty if no edge supports a contour.
        """
        run = self._prepare(image, spacing, box, init, closed, fixed_ends, follow, seeds)
        return run.segmentation(self.max_iter, callback)

    def track(
        self,
        frames: Collection,
        *,
        init: ArrayLike,
        closed: bool = True,
        fixed_ends: bool = False,
        follow: Follow = "auto",
    ) -> list[Segmentation]:
        """Follow one object or line through a film; each frame's contour starts the next.

        `init` is a rough curve in the first frame; see `segment`. A closed object may move by
        three quarters of its radius between frames. A frame in which it is not found gives an
        empty result, and the next starts from where it was last seen.
        """
        fitted = hasattr(self, "edge_maps_")
        batch = as_batch(frames, self._layout().array_ndim if fitted else None, "frames")
        snake, n_threads = self._ready(batch.items[0]), thread_count(self.n_threads)
        results: list[Segmentation] = []
        for index, frame in enumerate(batch.items):
            image = snake._parse(frame, name=f"frame {index}", n_threads=n_threads)
            start = as_start(init, image, closed=closed, fixed_ends=fixed_ends)
            assert start is not None
            edges = snake._edges_near(start, image, follow, n_threads)
            start = aligned(edges, start) if closed and results else start
            results.append(Run(edges, start, fixed_ends).segmentation(self.max_iter))
            init = max(results[-1].contours, key=len, default=start.points)
        return results

    def edge_density(self, image: ArrayLike) -> EdgeDensity:
        """Return the density that the snake climbs when it is given only this image."""
        edges = self._prepare(image).edges
        return EdgeDensity._of_samples(edges.samples, edges.image.shape, self.n_threads)

    def evolution(
        self,
        image: ArrayLike,
        *,
        box: ArrayLike | None = None,
        init: ArrayLike | None = None,
        closed: bool = True,
        fixed_ends: bool = False,
        follow: Follow = "auto",
    ) -> list[list[Points]]:
        """Return the curves at the start, after each step and at the end; see `segment`."""
        run = self._prepare(image, None, box, init, closed, fixed_ends, follow)
        return [curves.to_list() for curves in run.history(self.max_iter)]

    def _predict_group(
        self, output: Output, images: list[Image], n_threads: int
    ) -> list[NDArray[Any]]:
        each = self.edge_maps_.edges(images, n_threads, one=self.objects_ == "one")
        return [getattr(Run(edges).segmentation(self.max_iter), output) for edges in each]

    def _needs_detaching(self) -> bool:
        return self.max_iter > DEFAULT_MAX_ITER

    def _prepare(
        self,
        values: ArrayLike,
        spacing: ArrayLike | None = None,
        box: ArrayLike | None = None,
        init: ArrayLike | None = None,
        closed: bool = True,
        fixed_ends: bool = False,
        follow: Follow = "auto",
        seeds: ArrayLike | None = None,
    ) -> Run:
        snake, n_threads = self._ready(values), thread_count(self.n_threads)
        image = snake._parse(values, spacing, n_threads=n_threads)
        marks = None if seeds is None else as_seeds(seeds, image.shape)
        start = as_start(init, image, closed=closed, fixed_ends=fixed_ends)
        if start is not None:
            if box is not None or (marks is not None and not closed):
                raise ValueError("init cannot be combined with a box, nor an open one with seeds")
            edges = snake._edges_near(start, image, follow, n_threads)
            return Run(edges, start, fixed_ends, seeds=marks)
        if follow != "auto":
            raise ValueError("follow= says what a curve seeks; pass one as init=")
        if box is not None:
            edges = snake.edge_maps_.edges_in(image.crop(as_box(box, image)), n_threads)
            return Run(edges, frame=image, seeds=marks)
        (edges,) = snake.edge_maps_.edges([image], n_threads, one=snake.objects_ == "one")
        return Run(edges, seeds=marks)

    def _edges_near(self, start: Curves, image: Image, follow: Follow, n_threads: int) -> Edges:
        check_choice(follow, "follow", FOLLOWS)
        return edges_to_follow(start, image, follow, self.edge_maps_, self._scale(image), n_threads)

    def _ready(self, image: ArrayLike) -> Self:
        """This snake or, before `fit`, a copy with the defaults for such an image."""
        return self if hasattr(self, "edge_maps_") else clone(self).fit([image])

    def _scale(self, image: Image) -> float:
        if self.scale is None:
            return 2 * min(image.spacing)
        check_number(self.scale, "scale", 0.3 * min(image.spacing), 100 * min(image.spacing))
        return float(self.scale)

    def _adapts_to_intensity_scale(self) -> bool:
        return True


def _is_one(labels: Labels, image: Image) -> bool:
    """Whether a mask shows one object. Specks from resizing or a careless brush do not count."""
    region = image.size if image.valid is None else np.count_nonzero(image.valid)
    if 2 * np.count_nonzero(labels >= 0) < region:
        return False  # scribbles on one object do not say that there are no others
    sizes = np.bincount(components(labels)[labels > 0], minlength=1)
    return bool(sizes.max() >= _ONE_OBJECT * sizes.sum())
