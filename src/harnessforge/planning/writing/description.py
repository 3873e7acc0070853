"""Lays out a description: the goal, details, acceptance criteria and the Interface."""

import re
from dataclasses import replace
from itertools import groupby, pairwise

from harnessforge.disclosure import fenced, leaf
from harnessforge.planning.writing.leaks import Secrets
from harnessforge.planning.writing.markup import Passage
from harnessforge.planning.writing.needs import Need
from harnessforge.planning.writing.prose import CODE_SPAN, as_sentence, code, listed

MAX_EXAMPLE_LINES = 20
_LEAD_IN = re.compile(r"(?:^|(?<=\. ))(?:For|An|Another) (?:example|instance)[:,]$")


def safe(found: list[Passage], secrets: Secrets, example_lines: int = MAX_EXAMPLE_LINES) -> list[Passage]:
    """The passages without what they must not give away. Only a short example stays, and the words around it."""
    kept, is_cut = [], False
    for passage in found:
        runs_on = is_cut and re.match(r"[a-z]+ ", passage.text)
        shown = passage.example.count("\n") < example_lines and secrets.allows(fenced(passage.example))
        is_cut = bool(passage.example) and not shown
        if not runs_on and (text := secrets.kept(_LEAD_IN.sub("", passage.text) if is_cut else passage.text)):
            heading = passage.heading if secrets.allows(passage.heading) else ""
            kept.append(replace(passage, text=text, heading=heading, example=passage.example if shown else ""))
    return kept


def paragraphs(found: list[Passage], as_list: bool = False) -> str:
    """Top-level items read as paragraphs, unless `as_list`. A passage that leads up to nothing ends in a full stop."""
    margin = min((passage.indent for passage in found), default=0)
    blocks: list[str] = []
    for index, passage in enumerate(found):
        introduced = index and (blocks[-1].endswith(":") or blocks[-1].startswith("- "))
        nested = passage.item and (as_list or passage.indent > margin or (introduced and not found[0].item))
        text = as_sentence(passage.text)
        leads = passage.example or any(following.item for following in found[index + 1 : index + 2])
        text = text[:-1] + "." if text.endswith(":") and not leads else text
        blocks.append(f"- {text}" if nested else text)
        blocks += [fenced(passage.example)] if passage.example else []
    gaps = ("\n" if a.startswith("- ") and b.startswith("- ") else "\n\n" for a, b in pairwise(blocks))
    return "".join(block + gap for block, gap in zip(blocks, [*gaps, ""], strict=False))


def by_heading(found: list[Passage]) -> str:
    groups = groupby(found, key=lambda passage: passage.heading)
    return "\n\n".join(
        (f"### {heading}\n\n" if heading else "") + paragraphs(list(group), as_list=True) for heading, group in groups
    )


def _interface(needs: list[Need], goal: str) -> str:
    names = [need for need in needs if need.kind in ("name", "renamed", "signature", "removed")]
    covered = {leaf(need.subject) for need in names}
    stated = {span[2].strip("\"'()") for span in CODE_SPAN.finditer(goal)} | {need.subject for need in names}
    stated |= set(map(leaf, stated))
    keys = list({need.subject: need for need in needs if need.kind == "key" and need.subject not in covered}.values())
    keys = [need for need in keys if need.subject not in stated or need.statement != code(need.subject)]
    sections = {
        "The tests rely on these names and signatures:": sorted(names, key=lambda n: (n.kind != "name", n.subject)),
        "These keys and values are spelled exactly so:": keys,
        "These messages are worded exactly so. A field such as `{name}` or `%s` stands for a value:": [
            need for need in needs if need.kind == "message"
        ],
    }
    blocks = [
        f"{lead}\n\n" + "\n".join(dict.fromkeys(f"- {need.statement}" for need in found))
        for lead, found in sections.items()
        if found
    ]
    if replaced := [need.statement for need in needs if need.kind == "replaced"]:
        blocks.append(
            f"Some tests put stand-ins in place of {listed(replaced)}, so a solution that goes round them fails."
        )
    if errors := [need.statement for need in needs if need.kind == "error"]:
        blocks.append(f"The tests expect errors or warnings of these classes: {listed(errors)}.")
    return "\n\n".join(blocks) or "The tests use only names and signatures that already exist or are given above."


def assemble(goal: str, details: str, accepted: str, needs: list[Need]) -> str:
    sections = {"Details": details, "Acceptance criteria": accepted, "Interface": _interface(needs, goal)}
    return "\n\n".join([goal, *(f"## {title}\n\n{text}" for title, text in sections.items() if text)]) + "\n"
