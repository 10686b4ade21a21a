"""Compiled loops over the C kernels. They take arrays that the caller owns."""

from contourfit._core import runtime as runtime  # where the other modules find csrc/gil.h's flag
