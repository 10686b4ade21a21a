"""The snake on an edge map of the user's own."""

from numpy.typing import ArrayLike

from contourfit._core.threads import thread_count
from contourfit._parameters import check_number
from contourfit._typing import Callback
from contourfit.segmentation import Segmentation
from contourfit.snake.classical import ClassicalEdgeMap
from contourfit.snake.edges import FLOOR
from contourfit.snake.inputs import as_edge_map, as_start
from contourfit.snake.run import DEFAULT_MAX_ITER, Run


def segment_edges(
    edge_map: ArrayLike,
    init: ArrayLike | None = None,
    *,
    closed: bool = True,
    fixed_ends: bool = False,
    floor: float = FLOOR,
    spacing: ArrayLike | None = None,
    max_iter: int = DEFAULT_MAX_ITER,
    n_threads: int | None = None,
    callback: Callback | None = None,
) -> Segmentation:
    """Outline the objects in an edge map, closing its gaps and ignoring its clutter.

    Parameters
    ----------
    edge_map : (H, W) array
        Binary, or a continuous strength such as a gradient's length or a bright line.
    init : (n, 2) array, optional
        A rough curve of (row, column) points, which moves to the nearest edge from either side.
        Without one, every enclosed object is found.
    closed : bool
        False makes `init` an open curve. The result is then one open contour and an empty mask.
    fixed_ends : bool
        Whether the ends of an open curve stay where they are.
    floor : float
        The share of an outline that must be present. Raising it drops more clutter and opens
        more concavities; lowering it closes wider gaps.
    spacing : float or (float, float), optional
        The size of a pixel, for measurements of the result.
    max_iter : int
        The most steps to take before warning.
    n_threads : int, optional
        By default every core. The result does not depend on it.
    callback : callable, optional
        Called after each step with the share of the work that is done. Returning True cancels.

    Returns
    -------
    Segmentation
        Empty if no edge supports a contour.
    """
    check_number(floor, "floor", 0.05, 0.95)
    check_number(max_iter, "max_iter", 1, whole=True)
    threads = thread_count(n_threads)
    image = as_edge_map(edge_map, spacing, threads)
    start = as_start(init, image, closed=closed, fixed_ends=fixed_ends)
    edges = ClassicalEdgeMap("precomputed", floor=floor).edges(image, threads)
    return Run(edges, start, fixed_ends).segmentation(max_iter, callback)
