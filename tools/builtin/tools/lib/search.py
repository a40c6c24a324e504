"""Asks the service named search. The gate adds its key, and $MULL_SEARCH names its engine."""

import argparse
import html
import json
import os
import re
import urllib.error
import urllib.parse
import urllib.request

from common import Failure, run

SERVICE = "http://search.mull"
TIMEOUT = 30
LONGEST_SNIPPET = 400


def ask(path, query=None, body=None):
    url = SERVICE + path + ("?" + urllib.parse.urlencode(query) if query else "")
    request = urllib.request.Request(url, headers={"Accept": "application/json", "User-Agent": "mull"})
    if body:
        request.data = json.dumps(body).encode()
        request.add_header("Content-Type", "application/json")
    try:
        with urllib.request.urlopen(request, timeout=TIMEOUT) as reply:
            return json.load(reply)
    except urllib.error.HTTPError as error:
        said = " ".join(error.read(300).decode(errors="replace").split())
        remedy = "wait, and try again" if error.code == 429 else "the owner can test it with `mull connect search`"
        raise Failure(f"the search service answered {error.code} ({said}); {remedy}") from error
    except OSError as error:
        raise Failure(f"the search service did not answer ({error}); try again") from error


def searxng(words, _count):
    answer = ask("/search", query={"q": words, "format": "json"})
    if not answer["results"] and answer.get("unresponsive_engines"):
        raise Failure(f"nothing was found, but some engines failed: {answer['unresponsive_engines']}; try again later")
    return [(r.get("title"), r.get("url"), r.get("content"), r.get("publishedDate")) for r in answer["results"]]


def brave(words, count):
    def plain(marked):
        return html.unescape(re.sub(r"</?strong>", "", marked or ""))

    results = ask("/web/search", query={"q": words, "count": count}).get("web", {}).get("results", [])
    return [(plain(r.get("title")), r.get("url"), plain(r.get("description")), r.get("page_age")) for r in results]


def tavily(words, count):
    results = ask("/search", body={"query": words, "max_results": count})["results"]
    return [(r.get("title"), r.get("url"), r.get("content"), r.get("published_date")) for r in results]


def line(text):
    text = " ".join(str(text or "").split())
    return text if len(text) <= LONGEST_SNIPPET else text[:LONGEST_SNIPPET] + "…"


def main():
    parser = argparse.ArgumentParser(prog="search", description="Search the web.")
    parser.add_argument("words", nargs="+")
    parser.add_argument("-n", type=int, default=8, choices=range(1, 21), metavar="1-20", help="how many results")
    args = parser.parse_intermixed_args()
    engine = {"searxng": searxng, "brave": brave, "tavily": tavily}.get(os.environ.get("MULL_SEARCH"))
    if not engine:
        raise Failure("no search service is set up. Ask the owner to run `mull connect search`; `page URL` still works")
    try:
        results = engine(" ".join(args.words), args.n)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise Failure(f"the answer is not {engine.__name__}'s JSON; the owner can run `mull connect search`") from error
    if not results:
        print("Nothing was found. Try fewer words, or others.")
    for number, (title, url, snippet, date) in enumerate(results[: args.n], 1):
        dated = f" ({line(date)})" if date else ""
        print(f"{number}. {line(title)}{dated}\n   {url}\n   {line(snippet)}")


run(main)
