"""Prints what a URL holds. Chromium is started only for a page that its scripts fill in."""

import argparse
import hashlib
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from email.message import Message
from pathlib import Path

import chromium
import documents
from common import Failure, need, run
from markup import Page

TIMEOUT = 15
MOST_BYTES = 50 << 20
CURL_TIMED_OUT = 28


@dataclass
class Reply:
    url: str  # after redirects
    kind: str
    charset: str
    body: bytes
    complete: bool

    def text(self):
        declared = re.search(rb"""<meta[^>]+charset=["']?([\w-]+)""", self.body[:4096], re.IGNORECASE)
        charset = self.charset or (declared[1].decode() if declared else "utf-8-sig")
        try:
            return self.body.decode(charset, "replace")
        except LookupError:
            return self.body.decode("utf-8", "replace")


def fetch(url):
    need("curl", "curl")
    facts = "%{stderr}\n%{http_code}\n%{url_effective}\n%{content_type}"
    command = ["curl", "-gsSL", "--compressed", "--max-time", str(TIMEOUT), "-A", "Mozilla/5.0 (compatible; mull)"]
    with subprocess.Popen([*command, "-w", facts, "--", url], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as curl:
        body = curl.stdout.read(MOST_BYTES + 1)
        if len(body) > MOST_BYTES:
            curl.kill()
            raise Failure(f"{url} is over {MOST_BYTES >> 20} MB; save it with `curl -Lo FILE`, then `read FILE`")
        problem, status, final, content_type = curl.stderr.read().decode(errors="replace").rsplit("\n", 3)
    if curl.returncode and not (curl.returncode == CURL_TIMED_OUT and body):
        raise Failure(f"cannot get {url}: {problem.strip()}")
    header = Message()
    header["Content-Type"] = content_type or "text/html"
    reply = Reply(final, header.get_content_type(), header.get_content_charset(), body, not curl.returncode)
    if int(status) >= 400:
        said = " ".join(Page(reply.text(), final).text.split())[:300]
        hint = "; if the site turns programs away, try `browse open URL`" if status in ("403", "429", "503") else ""
        raise Failure(f"{final} answered {status} ({said}){hint}")
    return reply


def show_html(reply, with_scripts):
    page = Page(reply.text(), reply.url)
    note = "Its scripts were not run; if something is missing, use `page --js URL`." if page.has_scripts else ""
    if with_scripts or page.needs_scripts():
        try:
            page, note = render(reply.url)
        except Failure as failure:
            if with_scripts or page.is_blank():
                raise Failure(f"the page needs JavaScript, and {failure}") from failure
            note = f"Its scripts were not run, so something may be missing: {failure}."
    if page.is_blank():
        raise Failure(f"{reply.url} shows no content ({page.text!r}). {note or 'Try `browse open URL`.'}")
    print(page.text)
    if note:
        print(f"[{note}]", file=sys.stderr)


def render(url):
    """Uses a browser of its own, so that it waits for nobody and has nobody's cookies."""
    with chromium.Browser() as browser:
        tab = chromium.Tab(browser)
        note = tab.open(url)
        return tab.page(), note


def show_document(reply, args):
    """Keeps the file, so that `read` can print other parts of it."""
    name = re.sub(r"[^\w.-]", "_", reply.url.partition("?")[0].rpartition("/")[2])[-60:]
    path = Path(tempfile.gettempdir(), f"{hashlib.sha256(reply.url.encode()).hexdigest()[:6]}-{name}")
    path.write_bytes(reply.body)
    print(f"[Saved as {path}]")
    documents.show(str(path), args)


def main():
    parser = argparse.ArgumentParser(prog="page", description="Print the text and links of a URL.")
    parser.add_argument("url")
    parser.add_argument("--js", action="store_true", help="run the page's scripts, even if it seems not to need them")
    documents.add_options(parser)
    args = parser.parse_args()
    reply = fetch(args.url)
    if not reply.body.strip():
        raise Failure(f"{reply.url} is empty")
    is_text = re.search(r"^text/|[/+](json|xml|javascript)$", reply.kind) and not reply.body.startswith(b"%PDF-")
    if not is_text and not reply.complete:
        raise Failure(f"{reply.url} took over {TIMEOUT} seconds; save it with `curl -Lo FILE`, then `read FILE`")
    if not is_text:
        show_document(reply, args)
    elif "html" in reply.kind:
        show_html(reply, args.js)
    else:
        print(reply.text().rstrip("\n"))
    if not reply.complete:
        print(f"[It was still loading after {TIMEOUT} seconds; this is what had come.]", file=sys.stderr)


run(main)
