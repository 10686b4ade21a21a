from typing import TypedDict

from contourfit._typing import Callback, Floats, Labels, Mask, Spacing

class _Result(TypedDict):
    data: float
    area: float
    perimeter: float
    gap: float
    n_iter: int
    converged: bool
    cancelled: bool

class _WithArrays(_Result):
    field: Floats
    mask: Mask
    cost: Floats
    dual: Floats

def solve_for_masks(
    costs: list[Floats],
    weight: float,
    *,
    offset: float,
    min_iter: int,
    spacing: Spacing,
    valids: list[Mask | None],
    tol: float,
    max_iter: int,
    n_threads: int,
) -> tuple[list[Mask], list[_Result]]: ...
def solve_arrays(
    cost: Floats,
    weight: float,
    *,
    offset: float,
    weights: Floats | None,
    spacing: Spacing,
    valid: Mask | None,
    seeds: Labels | None,
    start: Floats | None,
    start_dual: Floats | None,
    tol: float,
    min_iter: int,
    max_iter: int,
    n_threads: int,
    callback: Callback | None,
    may_pack: bool,
) -> _WithArrays: ...
