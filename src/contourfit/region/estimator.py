"""The region method as a scikit-learn estimator."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from contourfit._core.threads import thread_count
from contourfit._parameters import check_number
from contourfit._typing import Callback, Floats, Mask, Output
from contourfit.base import ContourEstimator
from contourfit.images.collection import Collection
from contourfit.images.folds import make_folds
from contourfit.images.image import Image, as_seeds
from contourfit.likelihoods.foreign import image_cost, runs_foreign_code
from contourfit.priors.base import BasePrior, masks_under, solve_under
from contourfit.region.instances import Splitter
from contourfit.region.probability import fit_probability, probability
from contourfit.region.selection import resolve_likelihood, resolve_prior, select
from contourfit.region.unsupervised import guess_masks
from contourfit.segmentation import Segmentation
from contourfit.solver import DEFAULT_MAX_ITER, DEFAULT_TOL, warn_if_unconverged


class ProbabilisticContour(ContourEstimator):
    """The most probable segmentation under a likelihood and a prior, both learned from masks.

    The problem is convex, so there is no starting contour, and the result is the global optimum.

    Parameters
    ----------
    likelihood : str or object
        What object and background look like. "auto" picks a built-in one on held-out training
        pixels. The names are "texture", "gaussian", "chan-vese", "poisson-gaussian", "gamma" and
        "histogram". It may also be a `contourfit.likelihoods.Likelihood`, or a scikit-learn
        classifier.
    prior : str or object
        "calibrated", "laplace" (the paper's prior on area and perimeter), or a
        `contourfit.priors.Prior`.
    tol : float
        Stop when the duality gap is below this share of the boundary term. Raising it is faster,
        and leaves more pixels undecided.
    max_iter : int
        The most iterations for one image. Reaching it gives a `ConvergenceWarning`.
    spacing : float or sequence of float, optional
        The size of a pixel along each axis.
    channel_axis : int, optional
        The axis of channels in one image. By default it is found from the masks' shapes.
    n_threads : int, optional
        By default every usable core. The result does not depend on it.
    random_state : int, RandomState or None
        Seeds the sampling of training pixels and the networks' first weights.

    Attributes
    ----------
    likelihood_, prior_ : object
        The fitted likelihood and prior.
    splitter_ : Splitter
        The fitted rule that parts touching objects and drops debris.
    held_out_dice_ : float or None
        The mean Dice over the training images' labelled pixels, each segmented by a likelihood
        that had not seen it. With fewer than three images, quarters of images are held out, which
        cannot show how images differ. None after fitting without masks.
    probability_coefficients_ : (3,) array
        The logistic regression behind `predict_proba`.
    """

    def __init__(
        self,
        *,
        likelihood: str | object = "auto",
        prior: str | object = "calibrated",
        tol: float = DEFAULT_TOL,
        max_iter: int = DEFAULT_MAX_ITER,
        spacing: ArrayLike | None = None,
        channel_axis: int | None = None,
        n_threads: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.likelihood = likelihood
        self.prior = prior
        self.tol = tol
        self.max_iter = max_iter
        self.spacing = spacing
        self.channel_axis = channel_axis
        self.n_threads = n_threads
        self.random_state = random_state

    def fit(self, images: Collection, masks: Collection | None = None) -> Self:
        """Learn the likelihood and the prior.

        Parameters
        ----------
        images : list of arrays, or an array whose first axis counts images
            2-D or 3-D, with or without channels. Pass one volume as `[volume]`.
        masks : list of arrays or array, optional
            0 is background, each positive value is an object, and -1 is unlabelled. Without masks
            the intensities are split in two classes, and the object is the class that covers less
            of the frames' outermost pixels.
        """
        likelihood, prior = resolve_likelihood(self.likelihood), resolve_prior(self.prior)
        self._stopping_rule()
        n_threads = thread_count(self.n_threads)
        seed = self._seed()
        training = self._parse_training(images, masks)
        folds = make_folds(guess_masks(training) if masks is None else training)
        best = select(likelihood, prior, folds, seed, n_threads)
        self.probability_coefficients_ = fit_probability(folds, best.costs, best.masks, n_threads)
        self.splitter_ = Splitter.fit(folds.windows, best.masks, best.costs, n_threads)
        self.likelihood_, self.prior_ = best.likelihood, best.prior
        self.held_out_dice_ = None if masks is None else best.dice
        self._remember(training)
        return self

    def segment(
        self,
        image: ArrayLike,
        *,
        seeds: ArrayLike | None = None,
        spacing: ArrayLike | None = None,
        callback: Callback | None = None,
    ) -> Segmentation:
        """Segment one image, and return everything known about it.

        Parameters
        ----------
        image : array
            Laid out as the training images were.
        seeds : integer array, optional
            Corrections, all of which are obeyed: 0 is unmarked, 1 background, 2 and up objects.
        spacing : float or sequence of float, optional
            This image's pixel size, where it differs from the training images'.
        callback : callable, optional
            Called with the share of the work that is done. Returning True cancels, and gives the
            result so far with `converged` false.
        """
        n_threads = thread_count(self.n_threads)
        checked = self._parse(image, spacing, n_threads=n_threads)
        # Labels are found later, when the caller may have reused its arrays.
        if not isinstance(image, np.ndarray) or np.may_share_memory(image, checked.planes):
            checked = replace(checked, planes=checked.planes.copy())
        marks = None if seeds is None else as_seeds(seeds, checked.shape).copy()
        options = {"seeds": marks, "callback": callback, **self._stopping_rule()}
        cost = image_cost(self.likelihood_, checked, n_threads)
        solution, cost = solve_under(self.prior_, checked, cost, n_threads=n_threads, **options)
        warn_if_unconverged(solution, checked.name)
        split = partial(self.splitter_.labels, checked, solution.mask, cost, marks, n_threads)
        return Segmentation.from_solution(solution, cost, checked.spacing, split)

    def predict(self, images: Collection) -> NDArray[Any]:
        """Return one boolean mask per image.

        A stacked array gives a stacked array, a list gives a 1-D object array, and one bare
        image gives one mask. Very large images are solved in tiles, and Dask arrays give lazy ones.
        """
        return self._predict("mask", images)

    def predict_proba(self, images: Collection) -> NDArray[Any]:
        """Return each pixel's probability of being object, as float32; see `predict`."""
        return self._predict("probability", images)

    def _predict(self, output: Output, images: Collection) -> NDArray[Any]:
        from contourfit import tiling  # which builds on this module

        return tiling.predict(self, output, images)

    def _predict_group(
        self, output: Output, images: list[Image], n_threads: int
    ) -> list[NDArray[Any]]:
        pairs = [(image, image_cost(self.likelihood_, image, n_threads)) for image in images]
        solved = masks_under(self.prior_, pairs, n_threads=n_threads, **self._stopping_rule())
        return [self._output(output, *each, n_threads) for each in solved]

    def _output(
        self, output: Output, image: Image, mask: Mask, cost: Floats, n_threads: int
    ) -> NDArray[Any]:
        if output == "labels":
            return self.splitter_.labels(image, mask, cost, None, n_threads)
        if output == "probability":
            return probability(self.probability_coefficients_, image, cost, mask, n_threads)
        return mask

    def _stopping_rule(self) -> dict[str, Any]:
        check_number(self.tol, "tol", 0)
        check_number(self.max_iter, "max_iter", 1, whole=True)
        return {"tol": self.tol, "max_iter": self.max_iter}

    def _needs_detaching(self) -> bool:
        foreign = runs_foreign_code(self.likelihood_) or not isinstance(self.prior_, BasePrior)
        return foreign or self._stopping_rule()["max_iter"] > DEFAULT_MAX_ITER

    def _adapts_to_intensity_scale(self) -> bool:
        return getattr(self.likelihood_, "_adapts_to_gain", False)
