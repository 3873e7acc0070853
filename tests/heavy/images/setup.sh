#!/bin/bash
# The Docker engine and its small Debian system, and the packages that give that system a C linker.
set -eu

[ "$(id -u)" = 0 ] || exit 0 # The tests say that they need root.
bash tests/heavy/docker/setup.sh
root="${HARNESSFORGE_TEST_TOOLS:-$HOME/.cache/harnessforge-test-tools}/docker"
[ -d "$root/linker" ] && exit 0

mkdir -p "$root/linker.part/partial"
tar -xOf "$root/base.tar" ./var/lib/dpkg/status >"$root/linker.part/status"
apt-get update -qq
apt-get -o "Dir::State::status=$root/linker.part/status" -o "Dir::Cache::archives=$root/linker.part" \
    -o Dir::Cache::pkgcache= install --download-only -y -qq --no-install-recommends gcc libc6-dev
mv "$root/linker.part" "$root/linker"
