#!/bin/sh
# run.sh [SECONDS [TARGET...]]: fuzzes each target of tests/fuzz_targets.py for that long (default 30).
#
# It works on a copy in build/fuzz, compiled with bounds checks and AddressSanitizer. That takes clang and atheris.
# An input that fails is saved in fuzz/found, where the tests replay it.
set -eu
cd "$(dirname "$0")/.."
top=$PWD
seconds=${1:-30}
if [ $# -gt 1 ]; then shift; else set -- wire protocols baskets; fi

mkdir -p build/fuzz
tar -c --exclude='*.so' --exclude=__pycache__ README.md pyproject.toml setup.py kernels peerd | tar -x -C build/fuzz
cd build/fuzz
flags="-fsanitize=address,fuzzer-no-link -fno-omit-frame-pointer"
PEERD_CHECKED_BUILD=1 CC=clang CXX=clang++ CFLAGS=$flags CXXFLAGS=$flags \
    LDSHARED="clang -shared" LDCXXSHARED="clang++ -shared" python setup.py build_ext --inplace >build.log 2>&1 ||
    { tail -n 30 build.log; exit 1; }

# The sanitizer must be loaded first, and C++'s library with it, or it cannot follow an exception.
runtime="$(python -c 'import atheris; print(atheris.path())')/asan_with_fuzzer.so $(clang++ -print-file-name=libstdc++.so)"
for target in "$@"; do
    LD_PRELOAD=$runtime ASAN_OPTIONS=detect_leaks=0:malloc_context_size=0 PYTHONMALLOC=malloc PYTHONPATH=$PWD:$top/tests \
        python "$top/fuzz/fuzz.py" "$target" -max_total_time="$seconds" -artifact_prefix="$top/fuzz/found/$target-"
done
