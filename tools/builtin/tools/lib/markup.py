"""Turns HTML into text, with each link's address after it."""

import re
from html.parser import HTMLParser
from urllib.parse import urljoin

UNSEEN = {"script", "style", "svg", "template", "noscript"}
PARAGRAPHS = set("p ul ol dl table pre title blockquote section article header footer nav main form figure".split())
LINES = {"br", "div", "tr", "dt", "dd", "hr", "option", "caption", "summary"}
HEADINGS = {"h1", "h2", "h3", "h4", "h5", "h6"}
# The elements that an app's script fills in.
APP_ROOT = re.compile(r"""<(div|main)[^>]*\bid=["']?(root|app|__next|__nuxt)\b[^>]*>\s*</\1>|<app-root[^>]*>\s*</""")
PLACEHOLDER = re.compile(r"(enable|requires?|needs?|turn on) javascript|javascript is (required|disabled)|^loading\W*$",
                         re.IGNORECASE | re.MULTILINE)
# A page with scripts and fewer characters than this is probably waiting for them.
SHORT = 500


class Page(HTMLParser):
    """A parsed page. `text` is what a reader sees, and `title` the part of it that is not in the body."""

    def __init__(self, source, url):
        super().__init__()
        self.base = url
        self.pieces = []
        self.title = ""
        self.has_scripts = False
        self.has_empty_app = bool(APP_ROOT.search(source))
        self.unseen = []  # the open elements whose content is not shown
        self.inside = set()  # which of pre, title and a table's cell are open
        self.link = None
        self.feed(source)
        self.close()
        lines = (line.rstrip() for line in "".join(self.pieces).split("\n"))
        self.text = re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()

    def is_blank(self):
        """Whether the page shows nothing, or little but a request to wait or to turn scripts on."""
        body = self.text.removeprefix(self.title).strip()
        return not body or (len(body) < SHORT and bool(PLACEHOLDER.search(body)))

    def needs_scripts(self):
        waiting = len(self.text) < SHORT or self.has_empty_app or PLACEHOLDER.search(self.text)
        return self.has_scripts and bool(waiting)

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        if tag == "script" and "json" not in (attributes.get("type") or ""):
            self.has_scripts = True
        if tag in UNSEEN and "shadowrootmode" not in attributes:
            self.unseen.append(tag)
        if self.unseen:
            return
        self.separate(tag)
        if tag in HEADINGS:
            self.pieces.append("#" * int(tag[1]) + " ")
        elif tag == "li":
            self.new_line()
            self.pieces.append("- ")
        elif tag in ("td", "th"):
            self.pieces.append("| " if self.at_line_start() else " | ")
            self.inside.add("cell")
        elif tag in ("pre", "title"):
            self.inside.add(tag)
        elif tag == "a":
            self.link = self.address(attributes.get("href"))
        elif tag == "base":
            self.base = self.address(attributes.get("href")) or self.base
        elif tag == "img" and attributes.get("alt"):
            self.handle_data(f"[picture: {attributes['alt']}]")
        elif tag == "iframe" and (source := self.address(attributes.get("src"))):
            self.handle_data(f"[frame: {source}]")

    def handle_endtag(self, tag):
        if self.unseen:
            if tag in self.unseen:
                del self.unseen[self.unseen.index(tag) :]
            return
        if tag == "a" and self.link:
            self.pieces.append(f" ({self.link})")
            self.link = None
        self.inside.discard("cell" if tag in ("td", "th") else tag)
        self.separate(tag)

    def handle_data(self, data):
        if self.unseen:
            return
        if "pre" not in self.inside:
            data = re.sub(r"\s+", " ", data)
            if self.at_line_start() or self.pieces[-1].endswith(" "):
                data = data.lstrip()
        if "title" in self.inside:
            self.title += data.strip()
        if data:
            self.pieces.append(data)

    def separate(self, tag):
        if tag in ("tr", "table"):
            self.inside.discard("cell")
        if "cell" in self.inside and tag in PARAGRAPHS | LINES:
            self.handle_data(" ")  # a row stays on one line
        elif tag in PARAGRAPHS or tag in HEADINGS:
            self.pieces.append("\n\n")
        elif tag in LINES:
            self.new_line()

    def new_line(self):
        if not self.at_line_start():
            self.pieces.append("\n")

    def at_line_start(self):
        return not self.pieces or self.pieces[-1].endswith("\n")

    def address(self, link):
        if not link or link.startswith(("#", "javascript:", "data:")):
            return None
        try:
            return urljoin(self.base, link.strip())
        except ValueError:
            return link
