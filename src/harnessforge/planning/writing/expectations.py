"""What a test says about itself: its name, its docstring, and the errors and texts that it expects."""

import re
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import groupby

from harnessforge.disclosure import leaf
from harnessforge.planning.writing.markup import passages
from harnessforge.planning.writing.messages import ERROR_NAME
from harnessforge.planning.writing.prose import capitalised, code, plain, split_name, topic_words
from harnessforge.planning.writing.reach import Reach, Site

MAX_TEXT_CHARS = 200
_ASSERTION = re.compile(r"\b(?:assert|expect|require\.|t\.(?:Error|Fatal))|\b(?:raises|warns|deprecated_call)\(")
_EXPECTED = re.compile(r"\s*(?:\w*_)?(?:msg|message|expect\w*|want|pattern)\w*\s*:?=[^=]")
_RAISES = re.compile(r"(?i:raises|warns|throws?)\w*\(")
_NEGATIVE = re.compile(r"\bnot in\b|assertNot|assert not\b|!=|\.not\.")
_EMPTY_WORDS = topic_words(
    "basic simple issue bug regression case cases misc other works ok example foo bar gh pr ticket more all main it"
)


@dataclass
class Expectation:
    title: str
    """The test's name, as words."""
    doc: str
    errors: list[str]
    texts: list[str]
    rewordings: list[tuple[str, str]]
    """Texts that an older version of the test expected, each with its successor."""

    @property
    def says_something(self) -> bool:
        return bool(self.doc or self.errors or self.texts or self.rewordings or topic_words(self.title) - _EMPTY_WORDS)


def expectation(reach: Reach, known: set[str]) -> Expectation:
    """`known` holds the source's names, which stay whole in the title."""
    doc = passages(reach.definition.doc) if reach.definition else []
    fresh = [site for site in reach.body if site.is_new]
    raised = [s.use.text for s in fresh if ERROR_NAME.fullmatch(s.use.text) and _RAISES.search(_head(s))]
    strings = [site for site in fresh if site.use.kind == "string"]
    inputs = {site.use.text.strip() for site in reach.body if site.use.kind == "string" and not is_asserted(site)}
    texts = [site.use.text for site in strings if _is_expected_text(site) and site.use.text.strip() not in inputs]
    return Expectation(
        title_of(leaf(reach.name) if leaf(reach.name).isidentifier() else reach.name, known),
        " ".join(filter(None, (plain(passage.text) for passage in doc[:3]))),
        list(dict.fromkeys(raised)),
        list(dict.fromkeys(texts)),
        _rewordings(reach, strings),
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


def _head(site: Site) -> str:
    """The statement that a use stands in, from its first line to the use's own."""
    lines, first = site.file.edit.lines, site.use.line - 1
    for above in range(first - 1, max(first - 40, -1), -1):
        if lines[above].strip() and _indent(lines[above]) < _indent(lines[first]):
            if not lines[above].rstrip().endswith(("(", "[", "{", ",", "\\")):
                break
            first = above
    return "\n".join(dict.fromkeys((lines[first], site.line)))


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def is_asserted(site: Site) -> bool:
    head = _head(site)
    return bool(_ASSERTION.search(head) or _EXPECTED.match(head))


def _is_expected_text(site: Site) -> bool:
    """A sentence or a line of output that an assertion compares with; not a key, an argument or its own comment."""
    text, head = site.use.text, _head(site)
    if not is_asserted(site) or _NEGATIVE.search(head) or len(text) > MAX_TEXT_CHARS or len(text.split()) < 2:
        return False
    before = re.split(r"[frbu]{0,2}[\"']", site.line, maxsplit=1)[0]
    is_remark = head.lstrip().startswith("assert ") and re.search(r",\s*\(?\s*$", before or "") is not None
    is_remark = is_remark or re.search(r"^\s*assert .*,\s*\($", head, re.MULTILINE) is not None
    in_table = re.search(r"[\"']\s*:\s", site.line.replace(text, "")) is not None
    return not is_remark and not in_table and re.search(r"[^\W\d_]{3}", text) is not None


def _rewordings(reach: Reach, strings: list[Site]) -> list[tuple[str, str]]:
    found = []
    for file, sites in groupby(strings, key=lambda site: site.file):
        before = file.edit.old_symbols.get(reach.definition.name) if reach.definition else None
        if before is None:
            continue
        old = [
            u.text for u in file.edit.old_uses if u.kind == "string" and before.first_line <= u.line <= before.last_line
        ]
        was, now = (
            [line.strip() for text in texts for line in text.splitlines() if 5 < len(line.strip()) <= MAX_TEXT_CHARS]
            for texts in (old, [site.use.text for site in sites])
        )
        kept = {line.strip() for site in reach.body for line in site.use.text.splitlines()}
        gone = [line for line in was if line not in kept]
        for line in now:
            if line not in was and " " in line:
                found += [(older, line) for older in get_close_matches(line, gone, 1, 0.7)]
    return list(dict.fromkeys(found))
