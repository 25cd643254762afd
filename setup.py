"""Compiles kernels/*.pyx as peerd.kernels.*; everything else is in pyproject.toml."""

import multiprocessing
import os
import platform
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

KERNELS = Path("kernels")
CHECKED = bool(os.environ.get("PEERD_CHECKED_BUILD"))
X86 = platform.machine().lower() in ("x86_64", "amd64")

# pyarrow and NumPy need POPCNT already, so the portable tier may use it too.
BASE_FLAGS = ["-O3", "-g0", "-std=c++17", "-Wno-sign-compare", *(["-mpopcnt"] if X86 else [])]
if platform.system() == "Darwin":
    # libc++ formats floats from macOS 13.3 on. One architecture only, since the tiers' flags are x86's.
    BASE_FLAGS += ["-mmacosx-version-min=13.3"]
    os.environ.setdefault("ARCHFLAGS", f"-arch {platform.machine()}")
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


setup(ext_modules=compiled_modules(), options={"build_ext": {"parallel": os.cpu_count()}})
