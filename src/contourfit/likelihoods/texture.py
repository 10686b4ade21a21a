"""A learned model of local intensity and texture."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from operator import call
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from contourfit._core.threads import map_threads, map_zipped, once
from contourfit._typing import Floats, Indices, Mask
from contourfit.images import filters
from contourfit.images.folds import Folds, Window
from contourfit.images.image import Image
from contourfit.images.sampling import Pixels, draw_pixels
from contourfit.likelihoods.augmentation import vary_samples, vary_windows
from contourfit.likelihoods.features import Features, supported_level
from contourfit.likelihoods.learned import LearnedLikelihood
from contourfit.likelihoods.network import input_weights, train_network

_NO_FOLD = -1
_N_SAMPLES = 60_000
_N_STEPS = 5000
#: Powers below 1 keep some of the sampling's emphasis on outlines, which is where Dice is lost.
_WEIGHT_POWERS = (0.5, 0.25)
_SCRIBBLED_SHARE = 0.25  # of the pixels labelled, at most
_DECAYS = (0.1, 0.7)  # the second stage has the simpler job
_N_AVERAGED = 3  # first networks in the final model; a fold's model makes do with one


class Texture(LearnedLikelihood):
    """Two stages of small networks on multi-scale features, run in the compiled core.

    The first judges each pixel's surroundings at reduced resolution. The second places the
    outline from fine detail, the first's verdict, and the brightness that object and background
    have nearby. Costs are the negative log odds of being object.

    Parameters
    ----------
    position : bool
        Also learn where in the frame objects lie. It helps for aligned crops, such as an organ
        cut out of scans, and misleads anywhere else.

    Attributes
    ----------
    features_ : Features
        The normalisation and the scales of the features.
    networks_ : list of two arrays
        The weights of each stage. The first is the mean of three networks.
    """

    def __init__(self, *, position: bool = False) -> None:
        self.position = position

    def _classify(self, image: Image, n_threads: int) -> Floats:
        return self.features_.run(image, self.networks_, n_threads=n_threads)

    def _fit(self, folds: Folds, seed: int, n_threads: int) -> None:
        self._train(folds, [], seed, n_threads)

    def _cross_fit(self, folds: Folds, seed: int, n_threads: int) -> list[Floats]:
        networks = self._train(folds, range(folds.count), seed, n_threads)
        return folds.held_out(
            lambda index, fold, threads: self.features_.run(
                folds.windows[index].image, networks[fold], n_threads=threads
            ),
            n_threads,
        )

    def _object_masks(self, folds: Folds, seed: int, n_threads: int) -> list[Mask]:
        """Masks that show the objects' size, which scribbles do only through a first fit."""
        masks = [window.labels > 0 for window in folds.windows]
        shares = [np.count_nonzero(w.labels >= 0) / w.labels.size for w in folds.windows]
        if np.mean(shares) > _SCRIBBLED_SHARE:
            return masks
        self._train(folds, [], seed, n_threads, masks)
        costs = (self._classify(window.image, n_threads) for window in folds.windows)
        return [filters.gaussian(cost, 2.0) < 0 for cost in costs]

    def _train(
        self,
        folds: Folds,
        left_out: Sequence[int],
        seed: int,
        n_threads: int,
        masks: list[Mask] | None = None,
    ) -> list[list[Floats]]:
        """Fit, and return networks that were trained without each of some folds."""
        position = bool(self.position)
        masks = masks or self._object_masks(folds, seed, n_threads)
        features = Features.learn(
            folds.windows, masks, n_threads, position=position, two_stages=True
        )
        trainer = _Trainer(folds.windows, features, seed, n_threads)
        self.networks_, *others = trainer.train([_NO_FOLD, *left_out], n_threads)
        self.features_ = features
        return others


class _Tasks(NamedTuple):
    """What trains one model. Each needs those before it."""

    first: Callable[[], Floats]
    details: list[Callable[[], Floats]]  #: the second stage's samples, window by window
    second: Callable[[], Floats]


class _Trainer:
    """One sample of the training pixels, from which each fold's networks learn."""

    def __init__(
        self, windows: list[Window], features: Features, seed: int, n_threads: int
    ) -> None:
        self.features, self.seed = features, seed
        self.supported_level = supported_level(windows)
        varied = vary_windows(windows, features, np.random.default_rng(seed), n_threads)

        def draw(index: int, threads: int) -> tuple[Window, Pixels, NDArray[np.int8], Floats]:
            (make, share), rng = varied[index], np.random.default_rng([seed, index])
            window = make()
            pixels = draw_pixels(window.labels, int(share * _N_SAMPLES) + 1, rng)
            context = features.run(window.image, [], pixels=pixels.indices, n_threads=threads)
            return window, pixels, window.fold_at(pixels.indices), context

        drawn = map_threads(draw, range(len(varied)), n_threads)
        self.windows, self.pixels, self.folds, contexts = zip(*drawn, strict=True)
        self.context = np.concatenate(contexts)
        # Background is the target, so that the networks' outputs are costs.
        self.targets = np.concatenate([~p.is_object for p in self.pixels])
        self.weights = np.concatenate([p.weights * len(p.weights) for p in self.pixels])

    def train(self, left_out: list[int], n_threads: int) -> list[list[Floats]]:
        """Return both stages' networks for each fold, trained without it."""
        models = map_zipped(self._tasks, left_out, n_threads=n_threads)
        # A task comes well after those that it needs, and the last two are alike in length.
        tasks = [model.first for model in models] + models[0].details
        for earlier, model in pairwise(models):
            tasks += [*model.details, earlier.second]
        map_zipped(call, [*tasks, models[-1].second], n_threads=n_threads)
        return [[model.first(), model.second()] for model in models]

    def _tasks(self, left_out: int) -> _Tasks:
        kept_in = self._outside(left_out)
        kept = np.concatenate(kept_in)
        rng = np.random.default_rng([self.seed, left_out + 1])
        count = _N_AVERAGED if left_out == _NO_FOLD else 1

        def train_first() -> Floats:
            return np.array([self._network(0, self.context[kept], kept, rng) for _ in range(count)])

        def sample(window: Window, indices: Indices) -> Floats:
            return self.features.run(window.image, [first()], pixels=indices, n_threads=1)

        def train_second() -> Floats:
            return self._network(1, np.concatenate([each() for each in details]), kept, rng)[None]

        first = once(train_first)
        details = [
            once(sample, window, pixels.indices[own])
            for window, pixels, own in zip(self.windows, self.pixels, kept_in, strict=True)
            if own.any()
        ]
        return _Tasks(first, details, once(train_second))

    def _outside(self, fold: int) -> list[Mask]:
        """Which of each window's pixels are not in a fold; all if it holds all of a class."""
        outside = [folds != fold for folds in self.folds]
        targets = self.targets[np.concatenate(outside)]
        if targets.all() or not targets.any():
            return [np.ones_like(each) for each in outside]
        return outside

    def _network(self, stage: int, samples: Floats, kept: Mask, rng: np.random.Generator) -> Floats:
        """Train one network on the `kept` pixels, overwriting their `samples`."""
        inputs = self.features.design.stages[stage]
        vary_samples(samples, inputs, self.supported_level, rng)
        # Brightnesses are nearly equal, so they are learned as differences from the first.
        others = slice(1, len(inputs.brightness))
        samples[:, others] -= samples[:, :1]
        network = train_network(
            samples,
            self.targets[kept],
            self.weights[kept] ** _WEIGHT_POWERS[stage],
            n_steps=_N_STEPS,
            rng=rng,
            decay=_DECAYS[stage],
        )
        input_weights(network)[0] -= input_weights(network)[others].sum(axis=0)
        return network
