"""What 100 turns on the large tree add to the forge directory, beside the text and the files that they record.

The text is what the model was sent and wrote. A changed file counts whole, once for each turn that changed it.
"""

from itertools import pairwise

from measure import Row, spent
from support.endpoint import Endpoint
from trees import chain_on

from harnessforge.records.conversation import conversation
from harnessforge.records.trajectory import trajectories

TURNS = 100


def size(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def rows(options, folder):
    bench = chain_on(options.large, folder)
    bench.store.compact()
    store, seen = bench.store, [size(bench.forge.root)]
    with Endpoint(bench.reply) as endpoint:
        for _ in range(2):
            spent(bench.run(endpoint, TURNS))
            seen.append(size(bench.forge.root))
    episodes = zip(("first", "later"), trajectories(bench.forge), pairwise(seen), strict=True)
    for name, trajectory, (before, after) in episodes:
        steps = trajectory.steps()
        messages = conversation(trajectory.info.seat, steps)
        text = "".join(one.content + "".join(call.arguments for call in one.calls) for one in messages).encode()
        changed = [store.entry(step.snapshot, path) for step in steps for path in step.files_touched]
        needed = (len(text) + sum(len(store.content(entry)) for entry in changed)) / TURNS
        used = (after - before) / TURNS
        ours, beside = f"{used:,.0f} bytes", f"text and changed files: {needed:,.0f} bytes"
        work = f"Disk per turn, a start's {name} episode"
        yield Row(work, ours, beside, f"{used / needed:.1f}x", "within 2x", used <= 2 * needed)
