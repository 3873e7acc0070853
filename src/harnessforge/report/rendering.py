"""The templates' environment. Every value is cleaned and escaped on its way into a page, so no template can forget."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context
from jinja2.runtime import Context
from markdown_it import MarkdownIt
from markupsafe import Markup

from harnessforge.records.forge import natural_order
from harnessforge.report import pairs, text, words
from harnessforge.report.overview import BAND, BIN_TURNS

_SHORT = 120
_SPELLINGS: tuple[Callable[..., object], ...] = (
    *(words.compact, words.counted, words.moment, words.money, words.number, words.percent, words.points),
    *(words.score, words.spoken, text.fold),
)


class Renderer:
    def __init__(self) -> None:
        # Structure only. With no links, images, HTML or emphasis, recorded text cannot act, and `__init__` survives.
        self._markdown = MarkdownIt("zero", {"breaks": True}).enable(
            ["heading", "list", "fence", "code", "backticks", "newline"]
        )
        self._short = lru_cache(maxsize=4096)(text.displayed)
        self._html = self._environment(self._for_html, autoescape=True)
        self._plain = self._environment(self._for_markdown, autoescape=False)

    def render(self, template: str, /, **values: object) -> str:
        return (self._plain if template.endswith(".md") else self._html).get_template(template).render(values)

    def _environment(self, finalize: Callable[[object], object], *, autoescape: bool) -> Environment:
        environment = Environment(
            loader=PackageLoader("harnessforge.report"),
            autoescape=autoescape,
            undefined=StrictUndefined,
            finalize=finalize,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
            auto_reload=False,
        )
        environment.filters |= {function.__name__: function for function in _SPELLINGS}
        environment.filters |= {"distinct": _distinct, "revision": _revision, "page": _page, "prose": self._prose}
        environment.globals |= {name: value for name, value in vars(words).items() if name.isupper()}
        environment.globals |= {"BAND": BAND, "BIN_TURNS": BIN_TURNS, "said": pairs.said}
        return environment

    def _for_html(self, value: object) -> object:
        if not isinstance(value, str) or isinstance(value, Markup):
            return value
        return self._short(value) if len(value) < _SHORT else text.displayed(value)

    def _for_markdown(self, value: object) -> str:
        line = " ".join(text.displayed(str(value)).split())
        # A code span of plain words, such as a command's name, is the one piece of markup that is let through.
        return re.sub(r"(`[\w -]+`)|[\\`*_\[\]<>|&~]", lambda found: found[1] or f"\\{found[0]}", line)

    def _prose(self, source: str) -> Markup:
        return Markup(self._markdown.render(text.bounded(source)))


@pass_context
def _page(context: Context, name: str, folder: str = "episodes", root: str | None = None) -> Markup:
    """The address of an episode's, plan's or pair's page. An imported macro must say where the `root` is."""
    return Markup(f"{root or context['root']}{folder}/{quote(name, errors='replace')}.html")


def _revision(name: str) -> str:
    return name[:10] if re.fullmatch(r"[0-9a-f]{40,64}", name) else name


def _distinct(items: Iterable[object], attribute: str) -> list[str]:
    return sorted({getattr(item, attribute) for item in items}, key=natural_order)
