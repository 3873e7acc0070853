"""Seeded properties of snapshots and of bounded output."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st
from support.sandboxes import ARTIFACTS, KIND, BareRuntime, sh

from harnessforge.sandbox.output import Output
from harnessforge.sandbox.protocol import Snapshot

FOLDERS = ["pkg", "pkg/deep", "new", "new/deep", "/tmp/d", "__pycache__", "pkg/.git"]
paths = st.sampled_from([*FOLDERS, "crlf.txt", "pkg/core.py", "new/f", "/tmp/f", "$'\\xff %'", "pkg/deep/util.py"])
one_path = st.sampled_from(
    [
        "mkdir -p {0}",
        "rm -rf {0}",
        "echo a >{0}",
        "echo b >>{0}",
        "echo c >{0}/inner",
        "rm -rf {0}; echo d >{0}",
        "rm -rf {0}; mkdir -p {0}/sub; echo e >{0}/sub/f",
        "rm -rf {0}; ln -s nowhere/x {0}",
        "test -f {0} && chmod +x {0}",
        "sed -i s/./X/ {0}",
    ]
)
two_paths = st.sampled_from(["mv {0} {1}", "cp -r {0} {1}", "mv {0} swap; mv {1} {0}; mv swap {1}", "ln {0} {1}"])
edits = st.builds(str.format, one_path | two_paths, paths, paths)
turns = st.lists(st.lists(edits, min_size=1, max_size=4).map("; ".join), min_size=2, max_size=6)

# What the files are, by other tools than ours.
LOOK = r"""
list() { find /workspace /tmp -name __pycache__ -type d ! -path '*/.git/*' -prune -o "$@"; }
{ list -printf '%p %y %l\n'; list -type f -perm -100 -print; list -type f -exec cksum {} +; } | LC_ALL=C sort
"""


@settings(max_examples=8 if KIND == "docker" else 40)
@given(turns)
def test_a_fast_snapshot_equals_a_full_scan_and_restores_to_the_same_files(sandboxes, store, base, turns):
    def opened(snapshot):
        return sandboxes.open(store, BareRuntime(), snapshot, artifacts=ARTIFACTS, git_base=base)

    with opened(Snapshot(base)) as box:
        fast = box.snapshot()
        for turn in turns:
            assert not box.run(turn, 60).timed_out
            fast = box.snapshot()
        assert box.snapshot(full=True) == fast
        files = sh(box, LOOK)
    with opened(fast) as box:
        assert sh(box, LOOK) == files
        assert box.snapshot(full=True) == fast


@given(st.text(st.sampled_from("aé中😀"), max_size=40), st.integers(1, 30), st.integers(1, 9))
def test_a_cut_splits_no_character_and_counts_what_it_leaves_out(text, limit, step):
    data, output = text.encode(), Output(limit)
    for start in range(0, len(data), step):
        output.add(data[start : start + step])
    if len(data) <= limit:
        assert output.text() == text
    else:
        head, count, tail = re.split(r"\n\[\.\.\. (\d+) bytes left out \.\.\.\]\n", output.text())
        assert text.startswith(head) and text.endswith(tail)
        assert limit - 6 <= len((head + tail).encode()) == len(data) - int(count) <= limit
