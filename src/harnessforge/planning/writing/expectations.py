"""What a test says about itself: its name, docstring and comments, and the errors and values that it expects."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import groupby

from harnessforge.disclosure import leaf
from harnessforge.disclosure.edits import span
from harnessforge.planning.writing.brackets import STRING
from harnessforge.planning.writing.cases import Case, new_cases
from harnessforge.planning.writing.facts import Fact, facts, written_steps
from harnessforge.planning.writing.markup import Passage, passages
from harnessforge.planning.writing.messages import ERROR_NAME, FIELD, fixed_parts
from harnessforge.planning.writing.prose import (
    as_sentence,
    capitalised,
    code,
    is_sentence,
    plain,
    sentences,
    split_name,
)
from harnessforge.planning.writing.reach import Reach, Site

MAX_TEXT_CHARS = 240
_ASSERTION = re.compile(r"\b(?:assert|expect\(|require\.|t\.(?:Error|Fatal))|\b(?:raises|warns|deprecated_call)\(")
_EXPECTED = re.compile(r"\s*(?:\w*_)?(?:msg|message|expect\w*|want|pattern)\w*\s*:?=[^=]")
_ENTRY = re.compile(r"\s*(([\"']\w+[\"']): [^(\[{]{1,80}?),?")
_DIAGNOSIS = re.compile(
    r"(?<![\w.])`?_[A-Za-z]|\b(?:used to|[Pp]revious(?:ly| attempts)|Regression|root cause|lives in)\b"
    r"|\b(?i:pre|post)-fix\b"
)
_NEGATIVE = re.compile(r"\bnot in\b|assertNot|assert not\b|!=|\.not\.")


@dataclass
class Expectation:
    title: str
    """The test's name, as words."""
    doc: str
    comments: str
    """Those that the change wrote in its body."""
    errors: list[str]
    texts: list[str]
    cases: list[Case]
    facts: list[Fact]
    steps: list[str]
    revisions: list[tuple[str, str]]
    """What an older version of the test expected, each with its successor."""

    @property
    def is_bare(self) -> bool:
        """Whether there is nothing but the name."""
        return not (
            self.doc or self.comments or self.errors or self.texts or self.cases or self.facts or self.revisions
        )


def expectation(reach: Reach, tests: Sequence[str], known: set[str]) -> Expectation:
    """`known` holds the source's names, which stay whole in the title."""
    fresh = [site for site in [*reach.body, *reach.helpers] if site.is_written]
    raised = [s.use.text for s in fresh if ERROR_NAME.fullmatch(s.use.text) and _is_affirmed(s)]
    raised = [name for name in raised if name in known or not any(f"class {name}" in s.line for s in reach.body)]
    given = (site for site in [*reach.body, *reach.support] if site.use.kind == "string" and not is_asserted(site))
    inputs = "\n".join(site.use.text for site in given)
    texts = [site.use.text for site in fresh if _is_expected_text(site) and not _echoes(site.use.text, inputs)]
    known = known & {site.use.text for site in [*reach.body, *reach.helpers]}
    cases = [case._replace(remark=_without_cause(sentences(case.remark))) for case in new_cases(reach, tests)]
    revisions = [] if cases else [*_revisions(reach), *_revised_data(reach), *_revised_unpacking(reach)]
    return Expectation(
        title_of(leaf(reach.name) if leaf(reach.name).isidentifier() else reach.name, known),
        _as_prose(passages(reach.new_doc)[:4]),
        _as_prose(_comments(reach)),
        list(dict.fromkeys(raised)),
        [text for text in dict.fromkeys(texts) if not any(text.strip() in new for _, new in revisions)],
        cases,
        facts(reach, {column for case in cases for column in case.columns}),
        written_steps(reach),
        revisions,
    )


def title_of(name: str, known: set[str]) -> str:
    if not name.isidentifier():
        return capitalised(plain(name))
    name = re.sub(r"^[Tt]est_?|_?Test(?:s|Cases?|Mixin)?$", "", name)
    name = re.sub(r"(?i)_?(?:issue|bug|gh|pr|ticket|regress(?:ion)?)_?\d+|(?<![a-z\d])\d{4,}(?![a-z\d])", "", name)
    words = [word for word in name.split("_") if word] if "_" in name else split_name(name)
    shown = []
    while words:
        size = next((n for n in range(len(words), 1, -1) if "_".join(words[:n]) in known), 1)
        word = words[0].lower() if words[0].istitle() and "_" not in name else words[0]
        shown.append(code("_".join(words[:size])) if size > 1 else word)
        words = words[size:]
    return capitalised(" ".join(shown))


def is_telling(title: str) -> bool:
    """Whether a test's name is long enough to state a behaviour, and not just a topic."""
    return len(title.split()) > 3


def _comments(reach: Reach) -> list[Passage]:
    if reach.definition is None or reach.home is None:
        return []
    edit, lines = reach.home.edit, span(reach.definition)
    declared = next((n for n in lines if leaf(reach.definition.name) in edit.lines[n - 1]), lines.start)
    blocks = groupby(range(declared, lines.stop), key=lambda n: edit.lines[n - 1].lstrip().startswith(("#", "//")))
    written = (block for is_comment, found in blocks if is_comment and edit.added.issuperset(block := list(found)))
    remarks = "\n\n".join("\n".join(edit.lines[n - 1].strip().lstrip("#/ ") for n in block) for block in written)
    return [
        p
        for p in passages(remarks)
        if len(p.text.split()) > 4
        and is_sentence(p.text)
        and not re.search(r" = |\);|^assert|\b(?:[Ww]e|I)\b|TODO|FIXME|XXX|pragma|noqa", p.text)
    ]


def _as_prose(found: list[Passage]) -> str:
    """What the passages say of the behaviour. After its first sentence, a test often explains the old bug's cause."""
    said = [part for passage in found for part in sentences(as_sentence(plain(passage.text).rstrip(":")))]
    return " ".join([*said[:1], _without_cause(said[1:])]).strip()


def _without_cause(said: list[str]) -> str:
    return " ".join(sentence for sentence in said if not _DIAGNOSIS.search(sentence))


def _head(site: Site) -> str:
    """A use's line, after the lines that open the brackets around it."""
    lines, found = site.file.edit.lines, [site.line]
    for above in reversed(lines[max(site.use.line - 40, 0) : site.use.line - 1]):
        if above.strip() and _indent(above) < _indent(found[0]):
            if not above.rstrip().endswith(("(", "[", "{", ",", "\\")):
                break
            found.insert(0, above)
    return "\n".join(found)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def is_asserted(site: Site) -> bool:
    head = re.sub(STRING, '""', _head(site))
    return bool(_ASSERTION.search(head) or _EXPECTED.match(head))


def _is_affirmed(site: Site) -> bool:
    return is_asserted(site) and not _NEGATIVE.search(re.sub(STRING, '""', _head(site)))


def _is_expected_text(site: Site) -> bool:
    """A sentence, a line of output or a path that an assertion compares with; not a key, an argument or a remark."""
    text = site.use.text
    if site.use.kind != "string" or len(text) > MAX_TEXT_CHARS or not re.search(r"(?<!\\)[^\W\d_]", text):
        return False
    head = re.sub(STRING, '""', _head(site))
    if not _is_affirmed(site) or re.fullmatch(r"\s*[\w-]+\s*|\S*\{\w+\}\S*", text):
        return False
    is_remark = re.search(r"^\s*assert [^\n]*,\s*(?:\(?\s*\w?\"\"\s*)$|^\s*\),\s*\w?\"\"", head, re.MULTILINE)
    is_argument = re.search(
        r"\b(?!assert|expect|raises|warns|escape|starts|ends|to|match)\w+\([^()]*\"\"", head.split("\n")[-1]
    )
    is_last = text[:8] in "".join(re.findall(STRING, site.line)[-1:])
    return not ((is_remark and is_last) or is_argument or re.search(r"\"\"\s*:\s", head))


def _revisions(reach: Reach) -> list[tuple[str, str]]:
    """Pairs each new line of text with the old one that it resembles, if each is the other's best match."""
    before = reach.home.edit.old_symbols.get(reach.definition.name) if reach.home and reach.definition else None
    if before is None or reach.home is None or reach.definition is None:
        return []
    edit = reach.home.edit
    old_texts = [use.text for use in edit.old_uses if use.kind == "string" and use.line in span(before)]
    new_texts = [site.use.text for site in reach.body if site.use.kind == "string"]
    was, now = (
        [line.strip() for text in texts for line in text.splitlines() if 5 < len(line.strip()) <= MAX_TEXT_CHARS]
        for texts in (old_texts, new_texts)
    )
    gone = [line for line in was if line not in now and not line.isidentifier()]
    written = [line for line in now if line not in was and not line.isidentifier()]
    pairs = [(older, line) for line in dict.fromkeys(written) for older in get_close_matches(line, gone, 1, 0.7)]
    return [(older, line) for older, line in pairs if get_close_matches(older, written, 1, 0.7) == [line]]


def _echoes(text: str, inputs: str) -> bool:
    """Whether a text only repeats what the test put in, or is mostly computed."""
    fields = FIELD.findall(text)
    return all(part in inputs for part in fixed_parts(text)) or len(fields) > 2 or "(" in "".join(fields)


def _revised_data(reach: Reach) -> list[tuple[str, str]]:
    """The entries of expected mappings whose value changed, also in tables that stand outside the test."""
    found = []
    for site in (site for site in [*reach.body, *reach.support] if site.use.line in site.file.edit.added):
        if entry := _ENTRY.fullmatch(site.line):
            hunk = next(hunk for hunk in reversed(site.file.edit.hunks) if hunk.new_start <= site.use.line)
            gone = (_ENTRY.fullmatch(line.content.rstrip()) for line in hunk.lines if line.origin == "-")
            found += [(old[1], entry[1]) for old in gone if old and old[2] == entry[2] and old[1] != entry[1]]
    return list(dict.fromkeys(found))


def _revised_unpacking(reach: Reach) -> list[tuple[str, str]]:
    """Where a test takes a result apart differently, which fixes the number and the order of its parts."""
    if reach.is_new or reach.home is None or reach.definition is None:
        return []
    edit, old_lines = reach.home.edit, reach.home.edit.old.split("\n")
    was = [old_lines[n - 1].strip(" :") for n in span(edit.old_symbols[reach.definition.name]) if n in edit.removed]
    now = [edit.lines[n - 1].strip(" :") for n in span(reach.definition) if n in edit.added]
    unpacking = (line for line in now if re.search(r"\bas \(.*,|^\(?\w+, [\w, ]*\)? = ", line) and line not in was)
    return [(older, line) for line in unpacking for older in get_close_matches(line, was, 1, 0.8)]
