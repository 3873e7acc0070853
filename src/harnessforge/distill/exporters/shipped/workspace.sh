# What a task's scripts share. They set $here to the folder that holds them.
set -euo pipefail
export HF_RUNNER="$here/runner"

# git as on a new machine, with fixed names and dates, so that the same files give the same commit.
plain_git() {
    env GIT_CONFIG_NOSYSTEM=1 GIT_CONFIG_GLOBAL=/dev/null \
        GIT_{AUTHOR,COMMITTER}_NAME=HarnessForge GIT_{AUTHOR,COMMITTER}_EMAIL=harnessforge@localhost \
        GIT_{AUTHOR,COMMITTER}_DATE='@0 +0000' git -c gc.auto=0 -c safe.directory='*' "$@"
}

# A repository in the current folder that stores each file byte for byte, whatever .gitattributes says.
new_repository() {
    plain_git init -q -b main
    mkdir -p .git/info
    echo '* -text -filter -ident -working-tree-encoding !merge' >.git/info/attributes
}

commit_all() {
    plain_git add -Af
    plain_git commit -q --allow-empty -m Start
}

apply_patch() {
    if [ -s "$1" ]; then GIT_DIR=/dev/null plain_git apply --whitespace=nowarn "$1"; fi
}

# Leaves the current folder with only the files of this archive.
unpack() {
    find . -mindepth 1 -delete
    tar --no-same-owner -xzf "$1"
}

list_source() {
    find . -name .git -prune -o \( -type f -o -type l \) -printf '%P\0' | bash "$HF_RUNNER/only-source.sh"
}

save_source() {
    list_source | tar --null -T - -cf "$1"
}

# Puts the saved source in the place of the current folder's. Nothing else there is overwritten.
restore_source() {
    list_source | xargs -0 -r rm -f --
    find . -mindepth 1 -type d -empty -not -path './.git/*' -delete
    tar --no-same-owner --skip-old-files -xf "$1"
}
