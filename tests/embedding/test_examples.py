"""Builds and runs what is in examples/, and one kernel test in C."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest

import contourfit as cf

ROOT = Path(__file__).parents[2]

pytestmark = pytest.mark.unsanitized


def has_shared_libpython():
    """A statically linked interpreter can still come with one."""
    library, version = sysconfig.get_config_vars("LIBDIR", "LDVERSION")
    return any(Path(library, f"libpython{version}.{end}").exists() for end in ("so", "dylib"))


def run(*command, **options):
    """Return what the command prints. Its Python finds the same packages as this one."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "CFLAGS": "-O0"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_a_cython_extension_calls_the_core_without_the_gil(tmp_path, monkeypatch):
    folder = shutil.copytree(ROOT / "examples/extension", tmp_path / "extension")
    run(
        sys.executable, "-c", "import setuptools; setuptools.setup()", "build_ext", "-i", cwd=folder
    )
    monkeypatch.syspath_prepend(folder)
    import nogil_contours

    costs = np.random.default_rng(0).normal(size=(3, 40, 50)).astype(np.float32)
    masks, energies = nogil_contours.segment_frames(costs, 0.4)
    for cost, mask, energy in zip(costs, masks, energies, strict=True):
        expected = cf.segment_costs(cost, 0.4, tol=0.01)
        np.testing.assert_array_equal(mask, expected.mask)
        assert energy == pytest.approx(expected.energy, rel=1e-12)

    edges = np.zeros((30, 30))
    edges[12, 20] = 1
    peak = nogil_contours.climb(cf.EdgeDensity(edges, bandwidth=2.0).kernel_sum, 15, 15)
    assert peak == pytest.approx((12, 20, -np.log(2 * np.pi * 2**2)))


@pytest.mark.skipif(
    os.name != "posix" or not has_shared_libpython(), reason="needs cc and a shared libpython"
)
def test_a_c_program_segments_its_own_buffer(tmp_path):
    rows, cols = np.indices((96, 128))
    disc = np.hypot(rows - 50, cols - 50) < 25
    image = np.where(disc, 140, 40) + np.random.default_rng(0).integers(21, size=disc.shape)
    model = cf.ProbabilisticContour(likelihood="gaussian").fit([image], [disc])
    cf.save(model, tmp_path / "disc.model")
    include, library, version = sysconfig.get_config_vars("INCLUDEPY", "LIBDIR", "LDVERSION")
    flags = [f"-I{include}", f"-L{library}", f"-Wl,-rpath,{library}", f"-lpython{version}"]
    run("cc", ROOT / "examples/embedding/segment_buffer.c", *flags, "-o", tmp_path / "program")
    area = int(run(tmp_path / "program", tmp_path / "disc.model").split()[0])
    assert area == pytest.approx(np.pi * 20**2, rel=0.02)


@pytest.mark.skipif(sys.platform != "linux", reason="reserves address space with mmap")
def test_the_solver_kernels_index_past_32_bits(tmp_path):
    source = Path(__file__).with_name("far_blocks.c")
    run("cc", source, f"-I{ROOT / 'csrc'}", "-lm", "-o", tmp_path / "program")
    near, far = (run(tmp_path / "program", str(rows)) for rows in (8, 2**28))
    assert far == near
    assert len(set(near.split())) > 20
