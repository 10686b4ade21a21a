"""Any scikit-learn classifier as a likelihood."""

from typing import Any

import numpy as np
from scipy.special import logit
from sklearn.base import clone

from contourfit._parameters import check_number
from contourfit._typing import Floats
from contourfit.images.folds import Folds
from contourfit.images.image import Image
from contourfit.images.sampling import draw_pixels
from contourfit.likelihoods.base import finite_costs
from contourfit.likelihoods.features import Features
from contourfit.likelihoods.learned import LearnedLikelihood

_CERTAINTY = 1e-4  # forests say 0 and 1, which no boundary term could overrule
_BATCH_PIXELS = 1 << 20
_MAX_BATCHES = 16  # each batch filters the whole image again


class Classifier(LearnedLikelihood):
    """A scikit-learn classifier on the multi-scale features of `Texture`.

    Parameters
    ----------
    estimator : classifier
        It is cloned. Its `predict_proba` gives the costs, or else its `decision_function`, or else
        its `predict`. A `random_state` that it leaves at None is set, so that fits repeat.
    n_samples : int
        How many labelled pixels it is trained on. More is slower, and a little more accurate.

    Attributes
    ----------
    features_ : Features
        The normalisation and the scales of the features.
    estimator_ : classifier
        The fitted clone. Outlines and the rarer class are over-represented in its samples, and
        the calibrated prior's area offset makes up for that.
    """

    _runs_foreign_code = True

    def __init__(self, estimator: Any, *, n_samples: int = 30_000) -> None:
        self.estimator = estimator
        self.n_samples = n_samples

    def _fit(self, folds: Folds, seed: int, n_threads: int) -> None:
        check_number(self.n_samples, "n_samples", 2, whole=True)
        masks = [window.labels > 0 for window in folds.windows]
        self.features_ = Features.learn(
            folds.windows, masks, n_threads, position=False, two_stages=False
        )
        samples, targets = [], []
        rng = np.random.default_rng(seed)
        for window in folds.windows:
            pixels = draw_pixels(window.labels, self.n_samples // len(folds.windows) + 1, rng)
            samples.append(self.features_.run(window.image, [], pixels=pixels.indices))
            targets.append(pixels.is_object)
        estimator = clone(self.estimator)
        settings = estimator.get_params().items()
        estimator.set_params(
            **{k: seed for k, v in settings if k.endswith("random_state") and v is None}
        )
        self.estimator_ = estimator.fit(
            np.concatenate(samples), np.concatenate(targets).astype(int)
        )

    def _classify(self, image: Image, n_threads: int) -> Floats:
        costs = np.empty(image.size, np.float32)
        step = max(_BATCH_PIXELS, -(-image.size // _MAX_BATCHES))
        for start in range(0, image.size, step):
            pixels = np.arange(start, min(start + step, image.size))
            samples = self.features_.run(image, [], pixels=pixels, n_threads=n_threads)
            costs[start : start + step] = -self._log_odds(samples)
        return finite_costs(costs.reshape(image.shape))

    def _log_odds(self, samples: Floats) -> Floats:
        if hasattr(self.estimator_, "predict_proba"):
            shares = self.estimator_.predict_proba(samples)[:, 1]
            return logit(np.clip(shares, _CERTAINTY, 1 - _CERTAINTY))
        if hasattr(self.estimator_, "decision_function"):
            return self.estimator_.decision_function(samples)
        return 2 * self.estimator_.predict(samples) - 1
