#!/bin/bash
# platforms.sh newest|lowest|checked|aarch64 [PYTEST ARGUMENT...]: what `make test-newest` and its siblings run.
#
# Each platform gets a Python, packages and a compiled copy of the working tree in build/PLATFORM.
set -euo pipefail
cd "$(dirname "$0")/.."
platform=$1
shift
work=$PWD/build/$platform
python=$work/venv/bin/python
export PEERD_DATA=${PEERD_DATA:-$PWD/../shared/data}
unset PYTHONPATH PYTHONDONTWRITEBYTECODE

need() {
    command -v "$1" >/dev/null || { echo "make test-$platform needs $1. See docs/development.md." >&2; exit 1; }
}

# pyproject EXPRESSION: prints the strings that it makes of the file's tables.
pyproject() {
    python3 -c "import tomllib; toml = tomllib.load(open('pyproject.toml', 'rb')); print(*$1, sep='\n')"
}

conda_venv() {
    need micromamba
    rm -rf "$work/python"
    micromamba create --quiet --yes --prefix "$work/python" --override-channels --channel conda-forge "$1"
    uv venv --quiet --clear --python "$work/python/bin/python" "$work/venv"
}

install() {
    uv pip install --quiet --python "$python" --only-binary :all: "$@"
}

newest() {
    conda_venv python
    if ! install --dry-run --requirement pyproject.toml --group test-core; then
        version=$("$python" -c 'import sysconfig; print(sysconfig.get_python_version())')
        echo "The dependencies have no wheels for Python $version yet. Testing the release before it." >&2
        conda_venv "python<$version"
    fi
    install --requirement pyproject.toml --requirement build.txt --group test-core
}

lowest() {
    need g++-11
    export CC=gcc-11 CXX=g++-11
    conda_venv "python$(pyproject "[toml['project']['requires-python']]" | sed 's/>=/=/')"
    # Exact pins, because a resolver's "lowest" passes over a bound that cannot be installed.
    pyproject "sum(toml['project']['optional-dependencies'].values(), toml['project']['dependencies'])" |
        cat - build.txt | sed 's/>=/==/' >lowest.txt
    if grep -v == lowest.txt; then
        echo "These requirements in pyproject.toml have no lower bound." >&2
        exit 1
    fi
    install --requirement lowest.txt --group test
    # These use the extras, and most of pyarrow and DuckDB.
    suites+=" tests/readers tests/results tests/cli tests/mesh/test_compare.py tests/deploy/test_ray.py"
    # Ray is slow to start, so only a round and the loss of a node are tried.
    export PYTEST_ADDOPTS="-k 'not test_ray.py or find_the_pooled_answer or the_loss_of_a_node'"
}

checked() {
    uv venv --quiet --clear --python python3 "$work/venv"
    install --requirement pyproject.toml --requirement build.txt --group test-core
    export PEERD_CHECKED_BUILD=1
    suites+=" tests/protocols"
    # These two repeat, slowly and on daemons, what the other tests of darci and lean do.
    export PYTEST_ADDOPTS="-k 'not test_darci_public_data.py and not four_daemons_give_the_reference'"
}

aarch64() {
    for program in aarch64-linux-gnu-g++ mmdebstrap qemu-aarch64; do need $program; done
    root=$work/root
    if [ ! -x "$root/usr/bin/python3" ]; then
        # This machine's release, so that the C library is the one that the cross compiler links to.
        mkdir -p "$root"
        mmdebstrap --quiet --variant=extract --architectures=arm64 --include=python3,libpython3-dev,libstdc++6 \
            "$(. /etc/os-release && echo "$VERSION_CODENAME")" - | tar -x -C "$root" --exclude=./dev
    fi
    version=$(readlink "$root/usr/bin/python3" | sed s/python//)

    # Cython and the compiler run natively, with the ARM Python's headers and settings.
    uv venv --quiet --clear --python python3 "$work/venv"
    install --requirement build.txt
    mkdir -p "$work/settings"
    cp "$root/usr/lib/python$version/_sysconfigdata__aarch64-linux-gnu.py" "$work/settings"
    builder=(env _PYTHON_HOST_PLATFORM=linux-aarch64 _PYTHON_SYSCONFIGDATA_NAME=_sysconfigdata__aarch64-linux-gnu
        PYTHONPATH="$work/settings" CPPFLAGS="-I$root/usr/include/python$version -idirafter $root/usr/include" "$python")

    install --requirement pyproject.toml --group test-core --target "$work/arm/lib/python$version/site-packages" \
        --python-version "$version" --python-platform aarch64-manylinux_2_36
    # A virtual environment whose python is a script, so that a test can start sys.executable with no binfmt_misc.
    python=$work/arm/bin/python
    mkdir -p "$work/arm/bin"
    echo "home = $root/usr/bin" >"$work/arm/pyvenv.cfg"
    printf '#!/bin/sh\nexec qemu-aarch64 -cpu neoverse-n1 -L "%s" -0 "$0" "%s" "$@"\n' "$root" "$root/usr/bin/python3" >"$python"
    chmod +x "$python"
    suites="tests/kernels tests/mining"
    export PYTEST_TIMEOUT=1800
}

# The copy keeps its build folder and the files' times, so a second run compiles only what changed.
mkdir -p "$work/tree"
find "$work/tree" -mindepth 1 -maxdepth 1 ! -name build -exec rm -rf {} +
tar -c --exclude='*.so' --exclude=__pycache__ README.md pyproject.toml setup.py benchmarks docs examples fuzz kernels peerd protos tests |
    tar -x -C "$work/tree"
cd "$work/tree"
pyproject "toml['build-system']['requires']" >build.txt

builder=("$python")
suites="tests/kernels tests/mining tests/daemon"
"$platform"

echo "Compiling the kernels in build/$platform."
"${builder[@]}" setup.py egg_info build_ext --inplace >"$work/build.log" 2>&1 || { tail -n 30 "$work/build.log"; exit 1; }
"$python" -c 'import platform; print("Python", platform.python_version(), "on", platform.machine())'
set -- "$python" -m pytest --override-ini "testpaths=$suites" "$@"
if [ -n "${PEERD_OWN_NETWORK:-}" ]; then
    # Suites that run side by side could otherwise pick the same free port.
    set -- unshare --net sh -c 'ip link set lo up && exec "$@"' - "$@"
fi
PYTHONPATH=$PWD exec "$@"
