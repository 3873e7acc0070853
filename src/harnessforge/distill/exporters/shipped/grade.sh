#!/bin/bash
# Runs the hidden tests on the workspace's source. Prints [PASSED] or [FAILED] before each graded test's id.
# Only an explicit pass is a pass, and whatever is not source comes from upstream.
here="$(cd "$(dirname "$0")" && pwd)"
. "$here/workspace.sh"

# The tests were proved as an ordinary user, and some fail as root. Nor can that user rewrite the reward.
run_tests() {
    local user=(setpriv --reuid=65534 --regid=65534 --clear-groups)
    mkdir -p /outbox "$1/home"
    cp -r "$HF_RUNNER" "$1/runner"
    chmod -R a+rX "$1"
    if "${user[@]}" true 2>/dev/null; then chown -hR 65534:65534 /workspace /outbox "$1/home"; else user=(); fi
    HOME="$1/home" HF_RUNNER="$1/runner" "${user[@]}" bash "$1/runner/run-tests.sh" >&2 </dev/null
}

grade() {
    local graded work
    graded="$(cat "$here/graded.tsv")"
    work="$(mktemp -d)"
    cd /workspace
    save_source "$work/source.tar"
    unpack "$1"
    apply_patch "$here/tests.patch"
    restore_source "$work/source.tar"
    { run_tests "$work" && LC_ALL=C grep -oE '"([^"\\]|\\.)*"' /outbox/passed.json; } >"$work/passed" || true
    # A line of graded.tsv has an id as JSON, then as plain text.
    awk -F '\t' -v passed="$work/passed" '
        BEGIN { while ((getline id <passed) > 0) ok[id] = 1 }
        { print (($1 in ok) ? "[PASSED] " : "[FAILED] ") $2 }' <<<"$graded"
}

grade "${1:-$here/start.tar.gz}"; exit
