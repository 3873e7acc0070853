#!/bin/sh
# Installs this checkout with Ray under $HARNESSFORGE_TEST_TOOLS/ray.
set -eu

root="${HARNESSFORGE_TEST_TOOLS:-$HOME/.cache/harnessforge-test-tools}/ray"
venv="${VENV:-.venv}"
PATH="$PATH:/usr/sbin" command -v ip >/dev/null || scripts/need iproute2
[ -x "$root/venv/bin/python" ] || "$venv/bin/uv" venv -q --clear -p "$venv/bin/python" "$root/venv"
"$venv/bin/uv" pip install -q --compile-bytecode -p "$root/venv" -e '.[ray]'
