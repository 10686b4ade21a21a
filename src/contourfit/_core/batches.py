"""Whether the images of a batch run in turn, side by side or in groups."""

import math
from collections.abc import Callable, Sequence

from contourfit._core.threads import map_threads

_SIDE_PER_THREAD = 16  # pixels
#: A batch of up to so many pixels is done before other threads have woken. New threads take
#: milliseconds to start, which a few images make up for least, as the compiled loops share those.
_BRIEF_BATCH, _BRIEF_DETACHED, _BRIEF_FEW_DETACHED, _FEW = 1 << 15, 1 << 18, 1 << 20, 4
_SLOW_PIXELS = 1 << 19  # Ctrl-C should not wait for a larger image
_GROUP_PIXELS = 1 << 15  # at most, so that its Python is over before a waiting thread sleeps
_GROUPS_PER_THREAD = 8  # at least, so that the threads finish together


def in_groups(
    function: Callable[[range, int], object],
    sizes: Sequence[float],
    n_threads: int,
    *,
    detached: bool,
) -> None:
    """Call `function(indices, threads)` with ranges that cover images of these sizes.

    Small images come in groups, and any other alone. An unknown size may be infinite. See
    `map_threads` for `detached`.
    """
    count, largest = len(sizes), max(sizes)
    # Python takes much of a small image's time, so many threads would slow each other.
    n_threads = int(min(n_threads, max(math.sqrt(largest) / _SIDE_PER_THREAD, 1)))
    most = _GROUP_PIXELS / max(largest, 1)
    step = int(max(min(most, count / (_GROUPS_PER_THREAD * n_threads)), 1))
    groups = [range(first, min(first + step, count)) for first in range(0, count, step)]
    brief = _BRIEF_FEW_DETACHED if count <= _FEW else _BRIEF_DETACHED
    if sum(sizes) <= (brief if detached else _BRIEF_BATCH):
        for group in groups:
            function(group, n_threads)
    elif not detached and largest < _SLOW_PIXELS and count >= n_threads:
        map_threads(function, groups, n_threads)
    else:
        map_images(function, groups, n_threads)


def map_images[Item, Result](
    function: Callable[[Item, int], Result], images: Sequence[Item], n_threads: int
) -> list[Result]:
    """`map_threads`, for images of any size. A few run in turn, so that one is in memory."""
    if len(images) < n_threads:
        return [function(image, n_threads) for image in images]
    return map_threads(function, images, n_threads, detached=True)
