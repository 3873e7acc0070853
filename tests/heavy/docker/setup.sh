#!/bin/bash
# Installs Debian's Docker engine, and makes a small Debian system for it to import, so that no image is pulled.
set -eu

[ "$(id -u)" = 0 ] || exit 0 # The tests say that they need root.
root="${HARNESSFORGE_TEST_TOOLS:-$HOME/.cache/harnessforge-test-tools}/docker"
command -v dockerd >/dev/null || scripts/need docker.io
[ -e "$root/base.tar" ] && exit 0
command -v debootstrap >/dev/null || scripts/need debootstrap

mkdir -p "$root"
system="$(mktemp -d "$root/system.XXXXXX")"
# In a mount namespace of its own, a failed debootstrap leaves no /proc mounted behind.
unshare --mount debootstrap --variant=minbase --include=git,procps,python3 bookworm "$system" >/dev/null
chmod 755 "$system"
tar -C "$system" --exclude='*.deb' -cf "$root/base.part" .
mv "$root/base.part" "$root/base.tar"
rm -rf --one-file-system "$system"
