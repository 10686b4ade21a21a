from contourfit._typing import Floats, Indices, Mask, Spacing

def to_nearest_zero(
    mask: Mask, spacing: Spacing, sources: Indices | None, n_threads: int
) -> Floats: ...
