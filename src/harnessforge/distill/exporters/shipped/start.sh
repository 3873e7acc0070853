#!/bin/bash
# Makes the workspace a repository whose one commit is the start, so that no history gives the solution away.
here="$(cd "$(dirname "$0")" && pwd)"
. "$here/workspace.sh"

cd /workspace
unpack "$here/start.tar.gz"
new_repository
commit_all
apply_patch "$here/attempt.patch"
if [ -e "$here/tmp.tar.gz" ]; then tar --no-same-owner -xzf "$here/tmp.tar.gz" -C /tmp; fi
