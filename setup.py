"""Builds the compiled core: each `_core/NAME.pyx`, over `csrc/NAME.c` where there is one."""

import os
import sysconfig
import tempfile
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError, LinkError

CORE = Path("src/contourfit/_core")
KERNELS = Path("csrc")
SHARED = CORE / "cython_utilities.c"  # Cython writes its memoryview code here, not in each module
STABLE_ABI = not sysconfig.get_config_var("Py_GIL_DISABLED")

# These vectorise the kernels yet give the same bits on every CPU. -ffast-math would not, and
# would switch the whole process to flushing subnormals.
FLAGS = {
    "unix": ["-O3", "-fno-math-errno", "-fno-trapping-math", "-ffp-contract=off"],
    "msvc": ["/O2", "/fp:precise", "/std:c11"],
}
X86_FLAGS = {
    "avx2": {"unix": ["-mavx2"], "msvc": ["/arch:AVX2"]},
    "avx512": {
        "unix": ["-mavx512bw", "-mavx512dq", "-mavx512vl", "-mprefer-vector-width=512"],
        "msvc": ["/arch:AVX512"],
    },
}
GIL_FLAGS = {"unix": ["-include", "gil.h"], "msvc": ["/FIgil.h"]}
OPENMP_FLAGS = {"unix": ["-fopenmp"], "msvc": ["/openmp"]}


class BuildCore(build_ext):
    """Compiles each kernel source once per instruction set, and uses OpenMP if it works."""

    def build_extensions(self) -> None:
        self.family = "msvc" if self.compiler.compiler_type == "msvc" else "unix"
        self.openmp = OPENMP_FLAGS[self.family] if self.has_openmp() else []
        self.parallel = self.parallel or min(os.cpu_count() or 1, 8)
        super().build_extensions()

    def build_extension(self, ext: Extension) -> None:
        variants: dict[str, list[str]] = {"baseline": []}
        if sysconfig.get_platform().endswith(("x86_64", "amd64")):
            variants |= {name: flags[self.family] for name, flags in X86_FLAGS.items()}
            ext.define_macros.append(("CF_X86_64", "1"))
        source = KERNELS / f"{ext.name.rpartition('.')[2]}.c"
        if source.exists():
            for name, flags in variants.items():
                ext.extra_objects += self.compiler.compile(
                    [str(source)],
                    output_dir=str(Path(self.build_temp, name)),
                    macros=[*ext.define_macros, ("CF_ISA", name)],
                    extra_postargs=FLAGS[self.family] + flags,
                )
        ext.extra_compile_args = FLAGS[self.family] + GIL_FLAGS[self.family] + self.openmp
        ext.extra_link_args = self.openmp if self.family == "unix" else []
        super().build_extension(ext)

    def has_openmp(self) -> bool:
        if os.environ.get("CONTOURFIT_OPENMP") == "0":
            return False
        flags = OPENMP_FLAGS[self.family]
        with tempfile.TemporaryDirectory() as folder:
            probe = Path(folder, "probe.c")
            probe.write_text("#include <omp.h>\nint probe(void) { return omp_get_max_threads(); }")
            try:
                objects = self.compiler.compile([str(probe)], folder, extra_postargs=flags)
                self.compiler.link_shared_object(objects, "probe.so", folder, extra_postargs=flags)
            except (CompileError, LinkError):
                self.warn("OpenMP was not found; each image will be solved on one thread")
                return False
        return True


def extension(source: Path) -> Extension:
    return Extension(
        f"contourfit._core.{source.stem}",
        [str(source)],
        include_dirs=[str(KERNELS)],
        depends=[str(path) for path in (*KERNELS.glob("*.h"), *KERNELS.glob(f"{source.stem}.c"))],
        define_macros=[("Py_LIMITED_API", "0x030E0000")] if STABLE_ABI else [],
        py_limited_api=STABLE_ABI,
    )


setup(
    ext_modules=cythonize(
        [extension(source) for source in (SHARED, *sorted(CORE.glob("*.pyx")))],
        shared_utility_qualified_name=extension(SHARED).name,
        include_path=["src"],
        compiler_directives={
            "language_level": 3,
            "boundscheck": False,
            "wraparound": False,
            "initializedcheck": False,
            "cdivision": True,
            "freethreading_compatible": True,
        },
    ),
    cmdclass={"build_ext": BuildCore},
    options={"bdist_wheel": {"py_limited_api": "cp314"}} if STABLE_ABI else {},
)
