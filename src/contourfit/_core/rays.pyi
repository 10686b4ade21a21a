from numpy.typing import ArrayLike

from contourfit._typing import Floats, Points, Reals

SIZE: int
N_RAYS: int
RADII: Reals
FIRST_GUESS: Floats

def view(planes: Floats, centre: ArrayLike, axes: ArrayLike, steps: tuple[int, int]) -> Floats: ...
def evened(polygons: Floats) -> Floats: ...
def smoothed(curves: Floats, stiffness: float) -> Floats: ...
def examples(
    views: Floats, masks: Floats, curves: Floats, log_sides: Floats
) -> tuple[Floats, Floats]: ...
def advanced(
    networks: Floats, views: Floats, curves: Floats, log_sides: Floats, stiffness: float
) -> Floats: ...
def outline(
    stages: Floats,
    planes: Floats,
    steps: tuple[int, int],
    shape: tuple[int, ...],
    log_sides: tuple[float, float],
    stiffness: float,
) -> tuple[Points, float]: ...
