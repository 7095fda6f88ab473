# shellcheck shell=bash
# What the other scripts share. They source it, and so work from any folder.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# Installs what JOB (a job in scripts/packages) needs and lacks. On other systems than Debian 12 it only names it.
install_packages() {
    local job=$1 package missing=() as_root=() extras=--install-recommends wanted
    wanted=$(awk -v job="$job:" '/^#/ {next} found && $1 != job {exit} $1 == job {found = 1} {$1 = ""; print}' \
        "$root/scripts/packages")
    for package in $wanted; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
    [[ ${#missing[@]} -gt 0 ]] || return 0
    if ! grep -qx 'VERSION_CODENAME=bookworm' /etc/os-release 2>/dev/null; then
        echo "This is not Debian 12. Make sure that you have the equivalents of: ${missing[*]}" >&2
        return 0
    fi
    echo "Installing ${missing[*]}" >&2
    [[ $EUID -eq 0 ]] || as_root=(sudo)
    # Chromium's fonts and sandbox, and parts of eslint, are only recommended.
    [[ $job == test || $job == lint ]] || extras=--no-install-recommends
    "${as_root[@]}" apt-get update -qq >&2
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$extras" "${missing[@]}" >&2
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
