"""Compiles kernels/*.pyx as peerd.kernels.*; everything else is in pyproject.toml."""

import multiprocessing
import os
import platform
from pathlib import Path
from tempfile import TemporaryDirectory

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError

KERNELS = Path("kernels")
CHECKED = bool(os.environ.get("PEERD_CHECKED_BUILD"))
# A cross build names its target in this variable, as in linux-aarch64.
X86 = os.environ.get("_PYTHON_HOST_PLATFORM", platform.machine()).lower().endswith(("x86_64", "amd64"))

# pyarrow and NumPy need POPCNT already, so the portable tier may use it too.
# On ARM a compiler fuses multiplications with additions by default, which changes the last digit of a measure.
BASE_FLAGS = ["-g0", "-std=c++17", "-Wno-sign-compare", "-mpopcnt" if X86 else "-ffp-contract=off"]
# A checked build only runs tests, so it is compiled in half the time instead.
BASE_FLAGS += ["-O1" if CHECKED else "-O3"]
if platform.system() == "Darwin":
    # libc++ formats floats from macOS 13.3 on. One architecture only, since the tiers' flags are x86's.
    BASE_FLAGS += ["-mmacosx-version-min=13.3"]
    os.environ.setdefault("ARCHFLAGS", f"-arch {platform.machine()}")
if platform.system() == "Linux":
    # Cython runs in parallel only by forking, which is not the default from Python 3.14 on.
    multiprocessing.set_start_method("fork", force=True)
AVX2_FLAGS = ["-mavx2", "-mbmi", "-mbmi2"]
AVX512_FLAGS = [*AVX2_FLAGS, *(f"-mavx512{part}" for part in ("f", "bw", "vl", "vbmi2", "vpopcntdq"))]
# gcc 12 warns about its own AVX-512 headers.
AVX512_FLAGS += ["-Wno-uninitialized", "-Wno-maybe-uninitialized"]
TIER_FLAGS = {"avx2": AVX2_FLAGS, "avx512": AVX512_FLAGS} if X86 else {}
TIERED_MARK = "# peerd: tiered"

DIRECTIVES = {
    "language_level": 3,
    "boundscheck": CHECKED,
    "initializedcheck": CHECKED,
    "wraparound": False,
    "cdivision": True,
    "auto_pickle": False,
}


def extension(name: str, source: Path, flags: list[str]) -> Extension:
    return Extension(
        f"peerd.kernels.{name}",
        [str(source)],
        language="c++",
        include_dirs=[str(KERNELS)],
        depends=[str(header) for header in KERNELS.glob("*.h")],
        extra_compile_args=[*BASE_FLAGS, *flags],
        define_macros=[("_GLIBCXX_ASSERTIONS", None)] if CHECKED else [],
    )


def extensions(source: Path) -> list[Extension]:
    """The portable module and, for a marked kernel, the same source again for each CPU tier."""
    modules = [extension(source.stem, source, [])]
    if source.read_text("utf-8").startswith(TIERED_MARK):
        for tier, flags in TIER_FLAGS.items():
            twin = Path("build/tiers", f"{source.stem}_{tier}.pyx")
            if not twin.exists():
                twin.parent.mkdir(parents=True, exist_ok=True)
                twin.write_text(f'include "{source.name}"\n', "utf-8")
            modules.append(extension(twin.stem, twin, flags))
    return modules


def compiled_modules() -> list[Extension]:
    # PEERD_KERNELS=search,rules rebuilds only those, while working on them.
    wanted = os.environ.get("PEERD_KERNELS", "*").split(",")
    sources = sorted(source for name in wanted for source in KERNELS.glob(f"{name}.pyx"))
    # Cython's memoryview support is most of each module's C; sharing it makes the build several times quicker.
    shared = Extension("peerd.kernels._cython", [], extra_compile_args=["-g0"])
    return cythonize(
        [shared, *(module for source in sources for module in extensions(source))],
        shared_utility_qualified_name=shared.name,
        build_dir="build/checked" if CHECKED else "build/cython",
        include_path=[str(KERNELS)],
        compiler_directives=DIRECTIVES,
        nthreads=os.cpu_count() if multiprocessing.get_start_method() == "fork" else 0,
    )


class BuildKernels(build_ext):
    def run(self) -> None:
        self.remove_stale_modules()
        super().run()

    def build_extensions(self) -> None:
        self.check_compiler()
        super().build_extensions()

    def remove_stale_modules(self) -> None:
        """The module of a renamed kernel would still import, and would go into a wheel."""
        suffixes = ["", *(f"_{tier}" for tier in TIER_FLAGS)]
        current = {"_cython", *(source.stem + suffix for source in KERNELS.glob("*.pyx") for suffix in suffixes)}
        for top in ".", self.build_lib:
            for module in Path(top, "peerd/kernels").glob("*.so"):
                if module.name.partition(".")[0] not in current:
                    module.unlink()

    def check_compiler(self) -> None:
        """Formatting a float with to_chars is the newest thing that the kernels ask of C++."""
        with TemporaryDirectory() as folder:
            probe = Path(folder, "probe.cpp")
            probe.write_text("#include <charconv>\nvoid probe(char* out) { std::to_chars(out, out + 9, 0.5); }\n")
            try:
                self.compiler.compile([str(probe)], folder, extra_postargs=[*BASE_FLAGS, "-Wfatal-errors"])
            except CompileError:
                raise CompileError(
                    "peerd needs GCC 11 or later, or a Clang with as new a C++ library. "
                    "Install one and name it, as in CC=gcc-11 CXX=g++-11."
                ) from None


setup(
    ext_modules=compiled_modules(),
    cmdclass={"build_ext": BuildKernels},
    options={"build_ext": {"parallel": os.cpu_count()}},
)
