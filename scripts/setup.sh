# Sourced by the other scripts: installs what is missing, and builds. All its output goes to stderr.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

build_packages=(g++ cmake ninja-build ccache libboost-fiber1.81-dev libboost-context1.81-dev libconcurrentqueue-dev
    libmimalloc-dev libgmp-dev libunistring-dev libssl-dev zlib1g-dev libedit-dev libpython3.11-stdlib)
test_packages=(catch2 python3.11 libpython3.11-testsuite python3-jinja2 python3-yaml python3-sortedcontainers
    pkg-config chromium)

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

install_packages() {
    if ! command -v dpkg-query >/dev/null || ! command -v apt-get >/dev/null; then
        [ -e "$root/build/build.ninja" ] || echo "Not Debian, so nothing is installed. Skerry needs the equivalents of: $*"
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

# build TARGET [CMake options]
build() {
    local target=$1 launcher
    shift
    launcher=$(command -v ccache || true)
    export CCACHE_SLOPPINESS=pch_defines,time_macros
    mkdir -p "$root/build"
    (
        flock 9
        if [ $# -gt 0 ] || [ ! -e "$root/build/build.ninja" ]; then
            cmake -S "$root" -B "$root/build" -G Ninja -DCMAKE_CXX_COMPILER_LAUNCHER="$launcher" -DSKERRY_TESTS=OFF "$@" || exit
        fi
        # Say nothing when there is nothing to do.
        ninja -C "$root/build" "$target" | { grep --line-buffered -v -e '^ninja: [En]' -e 'Re-checking globbed' || true; }
    ) 9>"$root/build/.lock"
} >&2 </dev/null
