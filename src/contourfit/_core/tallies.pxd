cdef enum:  # the sums over a region's pixels
    COUNT, Z, Y, X, ZZ, YY, XX, ZY, ZX, YX, EVIDENCE, N_SUMS
