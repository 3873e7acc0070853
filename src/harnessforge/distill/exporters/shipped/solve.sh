#!/bin/bash
here="$(cd "$(dirname "$0")" && pwd)"
. "$here/workspace.sh"

cd /workspace
apply_patch "$here/solution.patch"
