"""A milestone's title, kind and source."""

import re

from harnessforge.planning.writing.needs import Need
from harnessforge.planning.writing.notes import Account
from harnessforge.planning.writing.prose import sentences, topic_words
from harnessforge.records.plan import Kind

MAX_TITLE_CHARS = 120
_PIECE = re.compile(r"(?:`[^`]*`|\([^()]*\)|\S)+")
"""A word, with any code span or bracket that it opens."""
_LABELS: dict[str, Kind] = {
    **dict.fromkeys(("feat", "enh"), "feature"),
    **dict.fromkeys(("fix", "bug"), "fix"),
    **dict.fromkeys(("refactor", "perf", "api", "dep"), "refactor"),
}
_VERBS: dict[Kind, str] = {
    "fix": r"\b(?:fix\w*|no longer|regression|crash\w*|prevent\w*|ensure\w*|avoid\w*|correct\w*|restore\w*)\b",
    "refactor": r"\b(?:deprecat\w+|renam\w+|refactor\w*|remove[sd]?"
    r"|move[sd]?|reduce\w*|streamline|rework\w*|replace\w*)\b",
    "feature": r"\b(?:add\w*|new|introduc\w+|support\w*|allow\w*|implement\w*|accepts?|enable\w*|expose\w*)\b",
}


def shortened(text: str) -> str:
    """The first sentence as a title. A cut is always marked, since half a sentence may say something else."""
    sentence = next(iter(sentences(text)), "").rstrip(".:")
    title = sentence.replace("`", "")
    if len(title) <= MAX_TITLE_CHARS:
        return title
    kept = ""
    for piece in _PIECE.finditer(sentence):
        head = sentence[: piece.end()].replace("`", "")
        if len(head) >= MAX_TITLE_CHARS:
            break
        if topic_words(piece[0]):
            kept = head
    return f"{(kept or title[: MAX_TITLE_CHARS - 1]).rstrip(',;:')}…"


def kind_of(accounts: list[Account], needs: list[Need], title: str) -> Kind:
    """That of the largest commit."""
    adds_names = any(need.kind in ("name", "signature") and not need.private for need in needs)
    if not accounts:
        return "feature" if adds_names else "fix"
    main = max(accounts, key=lambda account: account.source_lines)
    if main.label in _LABELS:
        return _LABELS[main.label]
    for text in (main.title or title, " ".join(note.text for note in main.notes)):
        hits = [(found.start(), kind) for kind, verbs in _VERBS.items() if (found := re.search(verbs, text, re.I))]
        if hits:
            return min(hits)[1]
    return "feature" if adds_names or re.search(r"\b(?:returns|can)\b", title) else "fix"


def source_of(accounts: list[Account], from_github: bool, model: str | None) -> str:
    """Where the words of the description came from."""
    files = list(dict.fromkeys(path for account in accounts for path in account.notes_files))
    parts = [f"release notes ({', '.join(files[:3])})"] if files else []
    parts += ["GitHub"] if from_github else []
    parts += ["commit messages"] if any(account.title and not account.notes for account in accounts) else []
    return ", ".join(parts or ["tests"]) + (f"; rewritten by {model}" if model else "")
