"""Reports as single HTML files. All text is escaped, and pictures are inside the page."""

import base64
from collections.abc import Mapping, Sequence
from html import escape
from typing import NamedTuple

import numpy as np

from dreamland.core.outputs import PathLike, atomic, encoded

_STYLE = """body { font: 15px/1.5 system-ui, sans-serif; margin: 2em auto; max-width: 80em; padding: 0 1em }
table { border-collapse: collapse; margin: 1.5em 0 } th, td { padding: .25em .7em; text-align: right }
tr { border-bottom: 1px solid #ddd } tr > :first-child { text-align: left }
h2 { font-size: 1em; margin: 1em 0 .2em } .row { display: flex; gap: 4px } .row img { flex: 1; min-width: 0 }
.cards { display: flex; flex-wrap: wrap; gap: 1.5em } figure { margin: 0; width: 512px } figure img { width: 100% }
figure p { margin: .2em 0 }"""


def data_url(picture: np.ndarray, kind: str = "png") -> str:
    """A uint8 RGB picture as a URL that holds it, in "png" or "jpeg"."""
    content = base64.b64encode(encoded(picture, kind, quality=90)).decode()
    return f"data:image/{kind};base64,{content}"


def _image(picture: np.ndarray, title: str, kind: str = "png") -> str:
    return f'<img alt="{escape(title)}" src="{data_url(picture, kind)}">'


def _elements(tag: str, texts: Sequence[str]) -> str:
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)


class Table(NamedTuple):
    """Text in columns, for a page or, through `str`, a terminal."""

    headings: Sequence[str]
    rows: Sequence[Sequence[str]]

    @classmethod
    def of(cls, rows: Sequence[Mapping[str, str]]) -> "Table":
        """A table from one or more rows, each with its cells by heading."""
        return cls(list(rows[0]), [list(row.values()) for row in rows])

    def html(self) -> str:
        head = f"<tr>{_elements('th', self.headings)}</tr>"
        body = "".join(f"<tr>{_elements('td', row)}</tr>" for row in self.rows)
        return f"<table>{head}{body}</table>"

    def __str__(self) -> str:
        lines = [self.headings, *self.rows]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


class Gallery(NamedTuple):
    """Rows of pictures, each under a title."""

    rows: Mapping[str, Sequence[np.ndarray]]  # RGB pictures, by their title

    def html(self) -> str:
        sections = []
        for title, pictures in self.rows.items():
            images = "".join(_image(picture, title) for picture in pictures)
            sections.append(f'<h2>{escape(title)}</h2><div class="row">{images}</div>')
        return "".join(sections)


class Cards(NamedTuple):
    """Pictures with text below them."""

    cards: Sequence[tuple[np.ndarray, Sequence[str]]]  # an RGB picture, and its paragraphs; the first is its title

    def html(self) -> str:
        figures = "".join(
            f"<figure>{_image(picture, paragraphs[0], 'jpeg')}{_elements('p', paragraphs)}</figure>"
            for picture, paragraphs in self.cards
        )
        return f'<div class="cards">{figures}</div>'


def write_page(path: PathLike, title: str, *blocks: str | Table | Gallery | Cards) -> None:
    """Write a page of `blocks`, from top to bottom. A string is a paragraph."""
    body = "\n".join(f"<p>{escape(block)}</p>" if isinstance(block, str) else block.html() for block in blocks)
    head = f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{escape(title)}</title><style>{_STYLE}</style>'
    with atomic(path) as scratch:
        scratch.write_text(f"{head}\n<h1>{escape(title)}</h1>\n{body}\n</html>\n", "utf-8", "replace")
