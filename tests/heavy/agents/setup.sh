#!/bin/sh
# Installs the real scaffolds under $HARNESSFORGE_TEST_TOOLS/agents: this checkout with its extras, and Claude Code.
set -eu

root="${HARNESSFORGE_TEST_TOOLS:-$HOME/.cache/harnessforge-test-tools}/agents"
venv="${VENV:-.venv}"
mkdir -p "$root"
exec 9>"$root/lock"
flock 9

[ -x "$root/venv/bin/python" ] || "$venv/bin/uv" venv -q --clear -p "$venv/bin/python" "$root/venv"
"$venv/bin/uv" pip install -q -p "$root/venv" -e '.[mcp,mini-swe-agent,openharness]'
if [ ! -x "$root/claude/node_modules/.bin/claude" ]; then
    command -v npm >/dev/null || { echo "These tests need npm on PATH, for Claude Code." >&2; exit 1; }
    npm install --silent --no-audit --no-fund --prefix "$root/claude" @anthropic-ai/claude-code@2.1.358
fi
