"""The fitted rule that turns a foreground mask into objects."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice, product

import numpy as np
from numpy.typing import NDArray

from contourfit._core.threads import map_threads, thread_count
from contourfit._typing import Floats, Labels, Mask
from contourfit.images.folds import Window
from contourfit.images.image import Image
from contourfit.metrics.matching import SCORE_THRESHOLDS
from contourfit.objects.labels import overlaps, renumber
from contourfit.objects.splitting import CLEAR_NECK_RATIO, seeded_objects
from contourfit.region.instances.examples import Example, choose_examples
from contourfit.region.instances.pieces import Pieces
from contourfit.region.instances.relief import Relief

_NECK_RATIOS = np.arange(19) / 20
_DEBRIS_SHARES = np.r_[0, 0.5 / 1.5 ** np.arange(12, -1, -1)]  # of a typical object's evidence

# The best score on a few images is mostly luck, so a choice must make up for how unusual it is.
# Cautions are in units of 1 / sqrt(objects), the scale of that luck.
_USUAL_RELIEF_RATIO, _RATIO_CAUTION = 0.5, 80.0
_USUAL_DEBRIS_SHARE, _DEBRIS_CAUTION = 0.045, 0.25
_DEBRIS_FLOOR = 0.01  # added to the shares, so that 0 has a log
_MOST_CAUTION = 1.0
_TIE_BREAK = 0.003  # the share of the caution that goes on rising past that
_DISTANCE_CAUTION = 0.4  # against doing without the relief


@dataclass(frozen=True)
class Splitter:
    """Parts a mask at the necks of a height map, and drops pieces with too little evidence.

    Attributes
    ----------
    relief : Relief or None
        The learned height map. None stands for the distance to the background.
    neck_ratio : float
        Two hills are separate objects if their saddle is under this share of the lower peak. With
        a relief, the share rises where they are nearer to ellipsoids apart than together, and
        falls where one is much smaller than the training objects.
    min_evidence : float
        A piece is debris if the log odds of its pixels, each capped at 4 and weighted by its area
        or volume, add up to less.
    """

    relief: Relief | None
    neck_ratio: float
    min_evidence: float

    @classmethod
    def fit(
        cls,
        windows: Sequence[Window],
        masks: Sequence[Mask],
        costs: Sequence[Floats],
        n_threads: int,
    ) -> Splitter:
        """Learn from the windows' labels, and the model's own mask and costs for each."""
        examples = choose_examples(windows, masks, costs, n_threads)
        relief = Relief.fit(examples, n_threads)
        candidates = [None] if relief is None else [None, relief]
        cases = list(product(candidates, examples))
        trials = iter(map_threads(lambda case, n: _try_ratios(*case, n), cases, n_threads))
        n_true = sum(int(example.objects.max(initial=0)) for example in examples)
        tuned = [_tune(each, islice(trials, len(examples)), n_true) for each in candidates]
        return max(tuned, key=lambda pair: pair[0])[1]

    def labels(
        self,
        image: Image,
        mask: Mask,
        cost: Floats,
        seeds: Labels | None = None,
        n_threads: int | None = 1,
    ) -> Labels:
        """Number the objects of a mask from 1. Those that hold seeds are never debris."""
        n_threads = thread_count(n_threads)  # this may be called after a fork
        pieces = Pieces.of(self.relief, image, mask, cost, n_threads)
        objects = pieces.objects(self.neck_ratio)
        labels = pieces.watershed.paint(self.without_debris(pieces, objects), n_threads)
        if seeds is None:
            return labels
        seeded = seeded_objects(pieces.watershed.paint(objects), seeds, image.spacing)
        return renumber(np.where(seeded > 0, seeded, (labels + seeded.max()) * (labels > 0)))[0]

    def without_debris(self, pieces: Pieces, objects: Labels) -> Labels:
        """Number each basin's object afresh, with 0 for debris."""
        kept = pieces.evidence(objects) >= self.min_evidence
        kept[0] = False
        return (kept * kept.cumsum(dtype=np.int32))[objects]


def _tune(
    relief: Relief | None, trials: Iterable[list[NDArray[np.float64]]], n_true: int
) -> tuple[float, Splitter]:
    """Return the best object score with this height map, and the splitter that reaches it."""
    outcomes = [np.hstack(per_example) for per_example in zip(*trials, strict=True)]
    thresholds = _DEBRIS_SHARES * _typical_evidence(outcomes)
    scores = np.array([_object_scores(outcome, thresholds, n_true) for outcome in outcomes])

    scores -= _caution(relief) / np.sqrt(n_true)
    row, column = np.unravel_index(scores.argmax(), scores.shape)
    return scores.max(), Splitter(relief, float(_NECK_RATIOS[row]), float(thresholds[column]))


def _caution(relief: Relief | None) -> NDArray[np.float64]:
    """For each neck ratio and debris share. It levels off, so that clear evidence always wins."""
    usual_ratio = CLEAR_NECK_RATIO if relief is None else _USUAL_RELIEF_RATIO
    debris = np.log((_DEBRIS_SHARES + _DEBRIS_FLOOR) / (_USUAL_DEBRIS_SHARE + _DEBRIS_FLOOR))
    oddness = np.add.outer(
        _RATIO_CAUTION * (_NECK_RATIOS - usual_ratio) ** 2, _DEBRIS_CAUTION * debris**2
    )
    levelled = np.minimum(oddness, _MOST_CAUTION) + _TIE_BREAK * oddness
    return levelled + _DISTANCE_CAUTION * (relief is None)


def _try_ratios(
    relief: Relief | None, example: Example, n_threads: int
) -> list[NDArray[np.float64]]:
    """For each neck ratio, two rows: each object's evidence, and its IoU with a true one.

    Objects that lie mostly on unlabelled pixels are left out.
    """
    pieces = Pieces.of(relief, example.image, example.mask, example.cost, n_threads)
    table = overlaps(pieces.watershed.basins, example.objects + 1).tocoo()
    true_sizes = table.sum(axis=0)  # column 0 is unlabelled, and 1 is background
    # The objects of all ratios are numbered in one series, and judged together.
    partitions = [pieces.objects(ratio) for ratio in _NECK_RATIOS]
    evidence = [pieces.evidence(objects) for objects in partitions]
    firsts = np.cumsum([0, *map(len, evidence)], dtype=np.int64)
    owners = np.array(partitions)[:, table.row] + firsts[:-1, None]
    cells, cell_of = np.unique((owners * len(true_sizes) + table.col).ravel(), return_inverse=True)
    found, true = np.divmod(cells, len(true_sizes))
    shared = np.bincount(cell_of, np.tile(table.data, len(partitions)))
    sizes = np.bincount(found, shared)
    ious = np.zeros(len(sizes))
    np.maximum.at(ious, found, (true > 1) * shared / (sizes[found] + true_sizes[true] - shared))
    judged = np.bincount(found, shared * (true > 0)) >= sizes / 2
    judged[firsts[:-1]] = False
    outcomes = np.stack([np.concatenate(evidence), ious])[:, judged]
    return np.split(outcomes, judged.cumsum()[firsts[1:-1]], axis=1)


def _typical_evidence(outcomes: Sequence[NDArray[np.float64]]) -> float:
    """The median over the objects that match a true one; 0 if none ever does."""
    evidence, ious = np.hstack(outcomes)
    matched = evidence[ious >= SCORE_THRESHOLDS[0]]
    return float(np.median(matched)) if len(matched) else 0.0


def _object_scores(
    outcome: NDArray[np.float64], thresholds: NDArray[np.float64], n_true: int
) -> NDArray[np.float64]:
    """The object score of all examples together, for each threshold on the evidence."""
    evidence, ious = outcome
    kept = evidence >= thresholds[:, None]
    matched = np.count_nonzero(kept[:, None] & (ious >= SCORE_THRESHOLDS[:, None]), axis=2)
    return np.mean(matched / (n_true + kept.sum(axis=1, keepdims=True) - matched), axis=1)
