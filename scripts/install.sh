# shellcheck shell=bash
# Installs what scripts/packages lists, and leaves no service of it running or enabled. common.sh sources this.

as_root() {
    if [[ $EUID -eq 0 ]]; then "$@"; else sudo "$@"; fi
}

installed_packages() {
    dpkg-query -W -f '${db:Status-Status} ${binary:Package}\n' | sed -n 's/^installed //p' | sort
}

# Whether one of the alternatives in `a|b` is here.
is_present() {
    local choice
    for choice in ${1//|/ }; do
        if [[ $choice == @* ]]; then
            ! command -v "${choice#@}" >/dev/null || return 0
        else
            [[ $(dpkg-query -W -f '${db:Status-Status}' "$choice" 2>/dev/null) != installed* ]] || return 0
        fi
    done
    return 1
}

# Prints the first of the alternatives in `a|b` that apt can install.
first_offered() {
    local choice
    for choice in ${1//|/ }; do
        if [[ $choice != @* && $(LC_ALL=C apt-cache policy "$choice") == *"Candidate: "[0-9]* ]]; then
            echo "$choice"
            return
        fi
    done
    echo "apt does not offer $1; install an equivalent if the build or a test asks for it" >&2
}

# Keeps the services in these packages from starting at boot.
disable_services() {
    local file
    dpkg-query -L "$@" | while read -r file; do
        case $file in
            */lib/systemd/system/*/* | *@.*) ;;
            */lib/systemd/system/*.service | */lib/systemd/system/*.socket | */lib/systemd/system/*.timer)
                # This is the tool that enabled them, and it works whether or not systemd is running.
                as_root env DPKG_MAINTSCRIPT_PACKAGE=headgate-tests deb-systemd-helper disable "${file##*/}" ;;
            /etc/init.d/*)
                ! compgen -G "/etc/rc[2-5].d/S??${file##*/}" >/dev/null || as_root update-rc.d "${file##*/}" disable ;;
        esac
    done
}

# Debian starts a server as it installs it, unless policy-rc.d says no. The arguments go to `apt-get install`.
install_without_services() (
    policy=/usr/sbin/policy-rc.d
    before=$(installed_packages)
    has_own_policy=false
    # shellcheck disable=SC2317  # The trap calls it.
    finish() {
        ! $has_own_policy || as_root rm -f "$policy"
        mapfile -t added < <(comm -13 <(echo "$before") <(installed_packages))
        [[ ${#added[@]} -eq 0 ]] || disable_services "${added[@]}"
    }
    trap finish EXIT
    if [[ ! -e $policy ]]; then
        has_own_policy=true
        printf '#!/bin/sh\nexit 101\n' | as_root tee "$policy" >/dev/null
        as_root chmod +x "$policy"
    fi
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$@"
)

# Installs what JOB (a job in scripts/packages) needs and lacks. Without apt, it only names that.
install_packages() {
    local job=$1 item missing=() chosen=() wanted
    wanted=$(awk -v job="$job:" '/^#/ {next} found && $1 != job {exit} $1 == job {found = 1} {$1 = ""; print}' \
        "${root:?}/scripts/packages")
    for item in $wanted; do is_present "$item" || missing+=("$item"); done
    [[ ${#missing[@]} -gt 0 ]] || return 0
    if ! command -v apt-get >/dev/null; then
        echo "There is no apt here. Make sure that you have the equivalents of: ${missing[*]}" >&2
        return 0
    fi
    as_root apt-get update -qq >&2
    mapfile -t chosen < <(for item in "${missing[@]}"; do first_offered "$item"; done)
    [[ ${#chosen[@]} -gt 0 ]] || return 0
    echo "Installing ${chosen[*]}" >&2
    install_without_services --no-install-recommends "${chosen[@]}" >&2
}
