from contourfit._typing import Floats, Labels

def find(
    density: Floats, floor: float, holes: bool, shade: Floats | None, apart: bool, n_threads: int
) -> Labels: ...
