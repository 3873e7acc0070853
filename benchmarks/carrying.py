"""How much of a Dev's own code the Navigator carries along a real chain.

    python benchmarks/carrying.py FORGE NAME [--seed N] [--stuck ID]

The Dev solves each milestone with upstream's change, respelled: a third of the added lines differ, and the new private
names are renamed. It does nothing on the milestone given with --stuck. For Python chains.
"""

import argparse
import ast
import difflib
import json
import logging
import random
import re

from harnessforge.api.run import run
from harnessforge.disclosure import introduced_names
from harnessforge.records.episode import Seat
from harnessforge.records.forge import Forge
from harnessforge.records.messages import Reply, ToolCall
from harnessforge.records.trajectory import find_trajectory
from harnessforge.rollout.chain import Chain
from harnessforge.rollout.devs.reference import applying


def respelled(old, new, chance):
    """`new`, with a comment on a third of its added lines. A line that a comment would alter is passed over."""
    lines = new.split("\n")
    fixed = set()
    for node in ast.walk(ast.parse(new)):
        if isinstance(node, ast.Constant | ast.JoinedStr):
            fixed.update(range(node.lineno - 1, node.end_lineno - 1))
    blocks = difflib.SequenceMatcher(None, old.split("\n"), lines, autojunk=False).get_opcodes()
    added = [n for tag, _, _, first, last in blocks if tag != "equal" for n in range(first, last) if lines[n].strip()]
    free = [n for n in added if n not in fixed and not lines[n].endswith("\\")]
    for number in chance.sample(free, min(len(free), round(len(added) / 3))):
        lines[number] += f"  # own {chance.randrange(10**6)}"
    return "\n".join(lines)


class RespellingDev:
    def __init__(self, seed, stuck):
        self.seed, self.stuck = seed, stuck

    def check(self):
        pass

    def seat(self, briefing):
        return Seat(dev="respelling", origin="scripted", prompt=briefing.prompt, tools=briefing.tools)

    def solution(self, episode):
        info, store, ecosystem = episode.info, episode.chain.grader.store, episode.chain.grader.ecosystem
        chance = random.Random(f"{self.seed} {info.milestone_id}")
        solved = ecosystem.combine(store, info.witness_tree, info.start_tree)
        paths = [c.path for c in store.changes(info.start_tree, solved) if c.new and ecosystem.is_code(c.path)]
        private = {
            name
            for name in introduced_names(store, ecosystem, info.start_tree, solved)
            if re.fullmatch(r"_[a-zA-Z]\w*", name) and name not in info.task
        }
        edits = {}
        for path in paths:
            text = respelled(store.text(info.start_tree, path), store.text(solved, path), chance)
            text = re.sub(r"\b_\w+", lambda word: word[0] + "_own" * (word[0] in private), text)
            edits[path] = store.blob(text.encode())
        return applying(store, info.start_tree, store.edit(solved, edits))

    def work(self, episode):
        if episode.info.milestone_id != self.stuck:
            command = json.dumps({"command": self.solution(episode)})
            episode.take_turn(Reply(calls=(ToolCall("1", "bash", command), ToolCall("2", "submit", "{}"))))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("forge")
    parser.add_argument("name")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--stuck")
    parser.add_argument("--label")
    given = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    forge = Forge(given.forge, run={"label": given.label or f"respelling-{given.seed}"})
    ran = run(forge, [given.name], dev=RespellingDev(given.seed, given.stuck))
    ran.raise_errors()
    chain, before, kept = Chain(forge, given.name), 0, 0
    for episode, result in ran.results.items():
        info = find_trajectory(forge, episode).info
        carried = info.carried
        before, kept = before + carried.lines_before, kept + carried.lines_kept
        print(f"{info.milestone_id:4} {result.status:15} {carried.lines_kept:4} of {carried.lines_before:4} lines kept")
        if carried.forced:
            forced = chain.proof(carried.forced)
            verdict = chain.grader.grade(info.start_tree, info.start_tree, forced, guards=[])
            print(
                f"     the start passes {verdict.targets_passed} of {len(verdict.targets)} targets of {carried.forced}"
            )
    print(f"Carried: {kept} of {before} lines, {kept / max(before, 1):.0%}")


if __name__ == "__main__":
    main()
