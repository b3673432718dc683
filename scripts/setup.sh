# Sourced by the other scripts: installs what is missing, and builds. All its output goes to stderr.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build_folder=$root/build

build_packages=(g++ cmake ninja-build ccache libboost-context1.81-dev
    libmimalloc-dev libgmp-dev libunistring-dev unicode-data libssl-dev zlib1g-dev libedit-dev libpython3.11-stdlib
    libbz2-dev liblzma-dev libexpat1-dev libsqlite3-dev libffi-dev libasmjit-dev libnats-dev libcbor-dev
    python3-venv python3-pip-whl python3-setuptools-whl python3-wheel-whl)
test_packages=(catch2 python3.11 libpython3.11-testsuite python3-jinja2 python3-yaml python3-sortedcontainers
    python3-requests openssl pkg-config chromium spin tzdata mypy luajit nats-server python3-cbor2)
lint_packages=(clang clang-format clang-tidy-22 flake8 mypy git liblua5.4-dev pybind11-dev libpython3.11-dev)
sanitizer_packages=(clang lld libclang-rt-14-dev llvm-14)
arm64_packages=(g++-aarch64-linux-gnu qemu-user)

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

install_packages() {
    if ! command -v dpkg-query >/dev/null || ! command -v apt-get >/dev/null; then
        [ -e "$build_folder/build.ninja" ] || echo "Not Debian, so nothing is installed. Skerry needs the equivalents of: $*"
        return
    fi
    local package missing=()
    for package in "$@"; do
        [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    if ! { as_root apt-get update -q &&
        as_root env DEBIAN_FRONTEND=noninteractive apt-get install -q -y --no-install-recommends "${missing[@]}"; }; then
        echo "Could not install these packages: ${missing[*]}"
        return 1
    fi
} >&2 </dev/null

configure() {
    cmake -S "$root" -B "$build_folder" -G Ninja -DCMAKE_CXX_COMPILER_LAUNCHER="$(command -v ccache)" "$@"
}

# Says nothing when there is nothing to do.
make_target() {
    ninja -C "$build_folder" "$1" | { grep --line-buffered -v -e '^ninja: [En]' -e 'Re-checking globbed' || true; }
}

# A first build with GCC runs bench/training, and is then optimised for what that did. SKERRY_PLAIN=1 skips this, and
# gives a slower program that relinks in a moment.
start_folder() {
    configure -DSKERRY_TESTS=OFF -DSKERRY_PROFILE= "$@" || return
    if [ -z "${SKERRY_PLAIN:-}" ] && grep -qs 'CXX_COMPILER_ID "GNU"' "$build_folder"/CMakeFiles/*/CMakeCXXCompiler.cmake; then
        configure -DSKERRY_PROFILE=generate && make_target skerry || return
        find "$build_folder/CMakeFiles" -name '*.gcda' -delete
        # With the JIT on, the interpreter would see little of the hot code.
        for jit in off on; do
            PYTHONPATH="$root/bench" "$build_folder/skerry" --jit $jit -m training || return
        done
        configure -DSKERRY_PROFILE=use || return
    fi
    touch "$build_folder/.started"
}

# build TARGET [CMake options]
build() {
    local target=$1
    shift
    export CCACHE_SLOPPINESS=pch_defines,time_macros CCACHE_DEPEND=1
    mkdir -p "$build_folder"
    (
        flock 9
        if [ ! -e "$build_folder/.started" ]; then
            start_folder "$@" || exit
        elif [ $# -gt 0 ]; then
            configure "$@" || exit
        fi
        make_target "$target"
    ) 9>"$build_folder/.lock"
} >&2 </dev/null
