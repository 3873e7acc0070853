#!/bin/bash
# Moves the workspace on to this step's start. The agent's source is merged with what upstream changed since the last
# step's end. If they conflict, upstream's version takes its place.
here="$(mktemp -d)"
cp -a /workspace/.next-step/. "$here"
rm -rf /workspace/.next-step /workspace/setup.sh
. "$here/workspace.sh"
trap 'rm -rf "$here"' EXIT

cd /workspace
save_source "$here/source.tar"
unpack "$here/start.tar.gz"
new_repository
commit_all
start="$(plain_git rev-parse 'HEAD^{tree}')"
apply_patch "$here/previous.patch"
commit_all
upstream="$(plain_git commit-tree -p HEAD -m Start "$start")"
restore_source "$here/source.tar"
commit_all
plain_git merge -q --no-edit "$upstream" >/dev/null 2>&1 || plain_git reset -q --hard "$upstream"
rm -rf .git
new_repository
commit_all
