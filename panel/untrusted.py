"""Turn what a model or a tool wrote into HTML that can run nothing and load nothing."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

from fleet.tasks.reports import visible

# Longer text is shown as it is, since parsing it would hold up the panel.
MOST_MARKDOWN_CHARACTERS = 50_000
MOST_LINES_OF_A_FILE = 3000


class _Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:  # noqa: N802 - the library's name
        return bool(re.match(r"https?://|mailto:", url, re.IGNORECASE))


def _link(_: Any, tokens: Sequence[Token], index: int, *rest: Any) -> str:
    opening = Markup(
        '<a href="{0}" title="{0}" rel="noopener noreferrer nofollow" target="_blank">'
    )
    return opening.format(tokens[index].attrs["href"])


def _always(html: str) -> Any:
    return lambda *arguments: html


# Without the rule for images, one is only a link.
_PARSER = _Markdown("js-default", {"breaks": True}).disable("image")
_PARSER.add_render_rule("link_open", _link)
for _rule, _html in {
    # Its headings must not pass for the page's own, and the page allows no style attribute.
    "heading_open": "<p><b>",
    "heading_close": "</b></p>",
    "th_open": "<th>",
    "td_open": "<td>",
}.items():
    _PARSER.add_render_rule(_rule, _always(_html))


def markdown(text: str) -> Markup:
    if len(text) > MOST_MARKDOWN_CHARACTERS:
        return Markup("<pre>{}</pre>").format(text)
    return _rendered(text)


@functools.lru_cache(maxsize=256)
def _rendered(text: str) -> Markup:
    return Markup(_PARSER.render(text))


@dataclass(frozen=True)
class Line:
    tone: str
    text: str


def diff_lines(patch: str) -> list[Line]:
    """Colour one file's patch. Its header is dimmed, and a CRLF line end is not spelled out."""
    lines, in_hunk = [], False
    for text in patch.removesuffix("\n").split("\n")[:MOST_LINES_OF_A_FILE]:
        in_hunk = in_hunk or text.startswith("@@")
        tone = {"+": "added", "-": "removed", " ": ""}.get(text[:1], "meta") if in_hunk else "meta"
        lines.append(Line(tone, visible(text.removesuffix("\r"))))
    if patch.count("\n") > MOST_LINES_OF_A_FILE:
        lines.append(Line("meta", "The rest is left out here. The patch has it."))
    return lines


def by_file(patch: str) -> list[str]:
    """Split a patch by file. A file that changes its type has two parts under one header."""
    parts: dict[str, str] = {}
    for part in re.split(r"^(?=diff --git )", patch, flags=re.MULTILINE)[1:]:
        header = part.partition("\n")[0]
        parts[header] = parts.get(header, "") + part
    return list(parts.values())
