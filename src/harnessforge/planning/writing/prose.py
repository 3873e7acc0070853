"""Turns upstream's inline markup into plain Markdown that points at no issue, commit, person or address."""

import re
from collections.abc import Iterable
from itertools import pairwise

REFERENCE = re.compile(
    r"""https?://[^\s<>)\]`]*[^\s<>)\]`.,;:]
    | (?:\b[\w.-]+/[\w.-]+|(?<![\w&]))\#\d+\b
    | \b(?:GH|gh|bpo)-?\d+\b
    | (?i:\b(?:issue|ticket|bug|PR|pull\ request|discussion)s?\ \#?\d{2,}\b)
    | (?<![\w\#.-])(?=[0-9a-f]*\d)(?=[0-9a-f]*[a-f])[0-9a-f]{7,40}(?![\w-])""",
    re.VERBOSE,
)
CODE_SPAN = re.compile(r"(?<!`)(`+)(?!`)(.+?)(?<!`)\1(?!`)")

_GONE = "\ue000"
"""Stands where a reference was, until the words around it are mended."""
_SPAN = "\ue001"
_ROLE = re.compile(r"(?::([\w:.-]+):|\{([\w:-]+)\})`+([^`]+)`+")
_REFERENCE_ROLE = re.compile(r"issues?|pr|pull|ticket|commit|user|gh\w*|bug|bpo|discussion|source|contrib")
_WORD_ROLES = {"ref", "doc", "term", "abbr", "emphasis", "strong", "guilabel"}
_EMOJI = re.compile(
    "[\U0001f000-\U0001faff\u2600-\u27bf\u2b00-\u2bff\u23e9-\u23fa\ufe0f\u200d]|(?<!\\S):[a-z_]+:(?!\\S)"
)
_FILLER = (
    r"(?:\b(?:see|also|cf|refs?|fix(?:e[sd])?|close[sd]?|resolves?|related|follow[- ]?up|regression|tests?|for|to|and"
    r"|in|by|via|from|of|the|github|upstream|issues?|PRs?|pull|request|tickets?|discussion|reported|introduced"
    r"|contributed|initial|thanks|patch|details|more|context)\b|[\s,;:/&.-])"
)
_ONLY_REFERENCES = re.compile(rf"{_FILLER}*(?:{_GONE}{_FILLER}*)+", re.IGNORECASE)
_CREDIT = re.compile(r"(?i:thanks?|thank you|kudos|(?:patch|contributed|reported|co-authored|signed-off)[ -]by)\b")
_POINTER = re.compile(r"(?:See|Check out|Read|Refer to|For (?:more|further|details))\b")
_PLAIN_WORDS = (
    "a an and are as at be been but by can do does for from has have if in into is it its may more must new no not now"
    " of on only or should so than that the their them then there these this to use used uses using via was when which"
    " will with without you your add added fix fixed test tests"
)
_STOP_WORDS = frozenset(_PLAIN_WORDS.split())


def plain(text: str) -> str:
    """One passage with only code spans left of its markup. A sentence that was only a reference is gone."""
    spans: list[str] = []

    def keep(content: str) -> str:
        spans.append(content)
        return f"{_SPAN}{len(spans) - 1}{_SPAN}"

    def role(match: re.Match[str]) -> str:
        words, is_code = _role((match[1] or match[2]).split(":")[-1], match[3])
        return keep(words) if is_code else words

    text = _ROLE.sub(role, re.sub(f"[{_GONE}{_SPAN}]", "", text))
    text = re.sub(r"(?<![`\w])`([^`<]+?)\s*(?:<[^`>]+>)?`__?(?!\w)", lambda link: _link(link[1]), text)
    text = CODE_SPAN.sub(lambda span: keep(span[2].strip()), text).replace("`", "")
    text = re.sub(r"!?\[([^\[\]]+)\](?:\([^()\s]*(?:\([^()]*\))?[^()]*\)|\[[^\[\]]*\](?!\w))", _markdown_link, text)
    text = re.sub(r"</?(?:a|abbr|b|br|code|dfn|em|i|kbd|p|span|strong|sub|sup)\b[^<>]*>|\{\.[^{}]*\}", "", text)
    text = re.sub(r"(?<![\w*/])(\*{1,2})(?=[^\s*/.])([^*]+?)(?<=[^\s/])\1(?![\w*])", r"\2", text)
    text = _EMOJI.sub("", re.sub(r"\\([ s_*])", lambda escape: escape[1].strip(), text))
    text = re.sub(r"(?:(?<=by )|(?<=thanks )|(?<=\())@[\w-]+(?:(?:,| and|, and) @[\w-]+)*", _GONE, text)
    kept = (_without_references(sentence) for sentence in sentences(REFERENCE.sub(_GONE, " ".join(text.split()))))
    return re.sub(rf"{_SPAN}(\d+){_SPAN}", lambda span: code(spans[int(span[1])]), " ".join(filter(None, kept)))


def _role(name: str, content: str) -> tuple[str, bool]:
    """What a Sphinx role shows, and whether that is code."""
    if _REFERENCE_ROLE.fullmatch(name):
        return _GONE, False
    if titled := re.fullmatch(r"(.+?)\s*<[^<>]+>", content):
        return titled[1], name not in _WORD_ROLES and " " not in titled[1]
    if name in ("pep", "rfc", "cve"):
        return f"{name.upper()} {content.partition('#')[0]}", False
    if name in _WORD_ROLES:
        return re.sub(r"[-_]", " ", content.split("/")[-1]), False
    return content.split(".")[-1] if content.startswith("~") else content.lstrip(".!"), True


def _link(words: str) -> str:
    return _GONE if REFERENCE.search(words) or re.fullmatch(r"@[\w\[\]-]+|\d+", words) else words


def _markdown_link(match: re.Match[str]) -> str:
    glued = match.start() and re.match(r"[\w\]]", match.string[match.start() - 1])
    return match[0] if glued else _link(match[1])


def _without_references(sentence: str) -> str:
    if _POINTER.match(sentence) or _CREDIT.match(sentence.lstrip(f"({_GONE} ")) or _ONLY_REFERENCES.fullmatch(sentence):
        return ""
    sentence = re.sub(r"\s*[(\[](?i:thanks|contributed by|patch by|reported by)\b[^()\[\]]*[)\]]", "", sentence)
    if _GONE not in sentence:
        return sentence
    sentence = re.sub(rf"\s*[(\[][^()\[\]]*{_GONE}[^()\[\]]*[)\]]", "", sentence)
    sentence = re.sub(
        rf"^{_ONLY_REFERENCES.pattern}(?<=[:,-] )|^(?:{_GONE}\s*)+(?=(?-i:[A-Z]))", "", sentence, flags=re.I
    )
    tail = rf"(?:[,;]?\s+(?:see|refs?|fixes|closes|by|in|PR)\b|\s+(?={_GONE})){_ONLY_REFERENCES.pattern}$"
    ending = "." if sentence.endswith(".") else ""
    shorter = re.sub(tail, ending, sentence, flags=re.IGNORECASE)
    if " " in shorter and not re.search(
        r"\b(?:of|to|from|for|with|at|on|since|as|like|and|is|was|introduced|added|caused|reported)\.?$", shorter
    ):
        sentence = shorter
    sentence = re.sub(rf"(?<!reported )\b(when|by|since|after|before|in) {_GONE}", r"\1 an earlier change", sentence)
    return "" if _GONE in sentence else capitalised(sentence.strip())


def sentences(text: str) -> list[str]:
    """Never splits inside a code span."""
    masked = CODE_SPAN.sub(lambda span: "`" * len(span[0]), text)
    breaks = re.finditer(rf"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)(?<!\bvs\.)\s+(?=[A-Z`({_GONE}{_SPAN}])", masked)
    edges = [0, *(found.end() for found in breaks), len(text)]
    return [part for first, last in pairwise(edges) if (part := text[first:last].strip())]


def code(text: str) -> str:
    """A code span that shows `text` exactly, whatever backticks it holds."""
    ticks = "`" * (max(map(len, re.findall(r"`+", text)), default=0) + 1)
    return f"{ticks} {text} {ticks}" if len(ticks) > 1 else f"`{text}`"


def capitalised(text: str) -> str:
    """A first word that may be a name in code keeps its case."""
    return text[0].upper() + text[1:] if re.match(r"[a-z]+(?:['-][a-z]+)*(?:[\s,:]|$)", text) else text


def as_sentence(text: str) -> str:
    text = text.rstrip(",;")
    return capitalised(text) + ("" if not text or re.search(r"[.!?:]\)?$", text) else ".")


def listed(parts: Iterable[str]) -> str:
    *most, last = parts
    return f"{', '.join(most)} and {last}" if most else last


def split_name(name: str) -> list[str]:
    """The words of an identifier in any naming style."""
    return re.findall(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z]+\d*|\d+|[^\W\x00-\x7f]+", name)


def topic_words(text: str) -> set[str]:
    """Rough stems of the words that carry meaning, for telling whether two texts speak of the same thing."""
    words = {word.lower() for word in split_name(text)} - _STOP_WORDS
    return {re.sub(r"(?<=...)(?:ations?|ions?|ing|ed|es|e|s)$", "", word) for word in words if not word.isdigit()}
