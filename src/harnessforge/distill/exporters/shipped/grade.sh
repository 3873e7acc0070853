#!/bin/bash
# Runs the hidden tests on the workspace's source. Prints [PASSED] or [FAILED] before each graded test's id.
# Only an explicit pass is a pass, and whatever is not source comes from upstream.
here="$(cd "$(dirname "$0")" && pwd)"
. "$here/workspace.sh"

grade() {
    local graded work
    graded="$(cat "$here/graded.tsv")"
    work="$(mktemp -d)"
    cd /workspace
    save_source "$work/source.tar"
    unpack "$1"
    apply_patch "$here/tests.patch"
    restore_source "$work/source.tar"
    mkdir -p /outbox
    bash "$HF_RUNNER/run-tests.sh" >&2 </dev/null || echo '[]' >/outbox/passed.json
    # A line of graded.tsv has an id as JSON, then as plain text.
    LC_ALL=C grep -oE '"([^"\\]|\\.)*"' /outbox/passed.json >"$work/passed" || true
    awk -F '\t' -v passed="$work/passed" '
        BEGIN { while ((getline id <passed) > 0) ok[id] = 1 }
        { print (($1 in ok) ? "[PASSED] " : "[FAILED] ") $2 }' <<<"$graded"
}

grade "${1:-$here/start.tar.gz}"; exit
