# shellcheck shell=bash
# What the other scripts share. They source it, and so work from any folder.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck source=scripts/install.sh
source "$root/scripts/install.sh"

# Installs the versions in tests/package-lock.json, unless they are there.
install_node_packages() {
    local stamp=$root/tests/node_modules/installed-lock.json
    ! cmp -s "$root/tests/package-lock.json" "$stamp" || return 0
    (cd "$root/tests" && npm ci --include=dev --loglevel=error >&2)
    cp "$root/tests/package-lock.json" "$stamp"
}

# Configures FOLDER; the other arguments go to cmake. Each source folder is one unit, which builds three times as fast.
configure() {
    local folder=$1 generator=()
    shift
    [[ -f $folder/CMakeCache.txt ]] || ! command -v ninja >/dev/null || generator=(-G Ninja)
    cmake -S "$root" -B "$folder" "${generator[@]}" --log-level=WARNING -DCMAKE_UNITY_BUILD=ON \
        -DCMAKE_UNITY_BUILD_BATCH_SIZE=0 "$@" >/dev/null
}

# Builds build/headgate, optimised.
build_headgate() {
    [[ -f $root/build/CMakeCache.txt ]] || configure "$root/build" -DHEADGATE_TESTS=OFF
    cmake --build "$root/build" --parallel "$(nproc)" --target headgate | { grep -v '^ninja: no work' >&2 || true; }
}
