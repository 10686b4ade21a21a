"""Splitting a mask into objects, by its shape and by seeds."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from contourfit._typing import Labels, Spacing
from contourfit.images.distance import distance_to_background
from contourfit.images.image import BACKGROUND_SEED, as_spacing
from contourfit.objects.labels import as_label_image, components
from contourfit.objects.watershed import Watershed

#: Two equal discs have such a neck once their centres are 1.05 radii apart.
CLEAR_NECK_RATIO = 0.85


def split_at_necks(mask: ArrayLike, spacing: ArrayLike | None = None) -> Labels:
    """Label the objects of a 2-D or 3-D mask, parting them where it narrows clearly.

    A clear neck is under 85% as wide as the parts on both of its sides, and at least two pixels
    narrower. Nothing is learned, and no debris is dropped.
    """
    mask = as_label_image(mask, "the mask") > 0
    if mask.ndim not in (2, 3):
        raise ValueError(f"the mask must be 2-D or 3-D, but has shape {mask.shape}")
    sizes = as_spacing(spacing, mask.ndim)
    watershed = Watershed.of(distance_to_background(mask, sizes), mask, sizes)
    forest = watershed.forest()
    forest.join_shallow(CLEAR_NECK_RATIO, min(sizes))
    return watershed.paint(forest.objects())


def seeded_objects(labels: Labels, seeds: Labels, spacing: Spacing) -> Labels:
    """Redraw the objects that hold seeds, and leave out the rest.

    An object with several seed values is shared among them by distance. Objects that touch and
    have the same value become one.
    """
    marks = np.where(seeds > BACKGROUND_SEED, seeds, 0)
    values = np.zeros_like(labels)
    boxes = ndimage.find_objects(labels)
    for label in np.unique(labels[(marks > 0) & (labels > 0)]):
        box = boxes[label - 1]
        inside = labels[box] == label
        own = marks[box] * inside
        # Saved models depend on how SciPy's rounding breaks ties, so this is not the core's own.
        nearest = ndimage.distance_transform_edt(
            own == 0, spacing, return_distances=False, return_indices=True
        )
        values[box][inside] = own[tuple(nearest)][inside]
    return components(values)
