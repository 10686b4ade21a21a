"""Metrics of individual objects, all from one sparse table of overlaps."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching

from contourfit.metrics.masks import as_comparable
from contourfit.objects.labels import components, is_binary, rank_positive, run_lengths

SCORE_THRESHOLDS = np.arange(10, 20) / 20


@dataclass(frozen=True)
class Matching:
    """How many objects were found, invented and missed. A ratio with nothing to count is 1."""

    true_positives: int
    false_positives: int
    false_negatives: int

    @property
    def precision(self) -> float:
        """The share of predicted objects that are true."""
        return self._share(self.false_positives)

    @property
    def recall(self) -> float:
        """The share of true objects that were found."""
        return self._share(self.false_negatives)

    @property
    def f1(self) -> float:
        """The harmonic mean of precision and recall."""
        return self._share((self.false_positives + self.false_negatives) / 2)

    @property
    def accuracy(self) -> float:
        """TP / (TP + FP + FN)."""
        return self._share(self.false_positives + self.false_negatives)

    def _share(self, errors: float) -> float:
        return self.true_positives / (self.true_positives + errors) if errors else 1.0


def match_objects(truth: ArrayLike, predicted: ArrayLike, *, threshold: float = 0.5) -> Matching:
    """Pair true and predicted objects one to one, making as many pairs as possible.

    Parameters
    ----------
    truth, predicted : arrays of one shape
        One positive value per object. Where there is only one such value, as in a binary mask,
        each connected component is an object.
    threshold : float, default=0.5
        The least intersection over union of a pair. Raising it demands closer outlines.
    """
    if not 0 < threshold <= 1:
        raise ValueError(f"threshold must be above 0 and at most 1, not {threshold!r}")
    return _match(_iou_table(truth, predicted), threshold)


def object_score(truth: ArrayLike, predicted: ArrayLike) -> float:
    """TP / (TP + FP + FN), averaged over the IoU thresholds 0.50, 0.55, ..., 0.95.

    Objects are as in `match_objects`. Two empty images score 1.
    """
    table = _iou_table(truth, predicted)
    return float(np.mean([_match(table, threshold).accuracy for threshold in SCORE_THRESHOLDS]))


def _iou_table(truth: ArrayLike, predicted: ArrayLike) -> csr_array:
    """The IoU of each true object (rows) with each predicted one (columns)."""
    pair = as_comparable(truth, predicted)
    runs, lengths = run_lengths(*pair)
    if any(binary := [is_binary(values) for values in runs]):
        parts = (components(x) if split else x for x, split in zip(pair, binary, strict=True))
        runs, lengths = run_lengths(*parts)
    counts = csr_array((lengths, tuple(rank_positive(values)[0] for values in runs)))
    true_areas, found_areas = counts.sum(axis=1)[1:], counts.sum(axis=0)[1:]
    table = counts[1:, 1:].tocoo()
    table.data = table.data / (true_areas[table.row] + found_areas[table.col] - table.data)
    return table.tocsr()


def _match(table: csr_array, threshold: float) -> Matching:
    n_true, n_found = table.shape
    pairs = int(np.count_nonzero(maximum_bipartite_matching(table >= threshold) >= 0))
    return Matching(pairs, n_found - pairs, n_true - pairs)
