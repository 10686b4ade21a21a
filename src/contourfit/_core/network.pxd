cdef enum:
    MAX_HALVINGS = 8

# One input of a network: an array on the output's grid, halved so often along each axis.
cdef struct Plane:
    const float *values
    Py_ssize_t shape[3]
    int halvings[3]

cdef struct Inputs:
    const Plane *planes
    Py_ssize_t count
    Py_ssize_t verdict  # the input that is an earlier stage's output, or -1
    Py_ssize_t shape[3]  # of the output's grid

cdef void read_pixel(const Inputs *inputs, Py_ssize_t pixel, float *out) noexcept nogil

cdef bint evaluate_rows(
    const Inputs *inputs, const float *networks, Py_ssize_t n_networks, float *out,
    Py_ssize_t first, Py_ssize_t stop,
) noexcept nogil

cdef int check_networks(const float[:, :, ::1] networks, Py_ssize_t n_inputs) except -1

cdef void evaluate_table(
    const float[:, :, ::1] networks, const float *inputs, Py_ssize_t length, float *out
) noexcept nogil
