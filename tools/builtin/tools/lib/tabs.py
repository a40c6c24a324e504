"""The process behind `browse`. It keeps Chromium open between blocks, with a tab for each caller."""

import base64
import contextlib
import inspect
import itertools
import json
import os
import re
import shutil
import socket
import sys
import time
from pathlib import Path

from chromium import Browser, Ended, Tab
from common import Failure

MOST_TABS = 8
IDLE = 30 * 60
# When every tab is taken, one that has been unused for this long gives way.
IDLE_WHEN_FULL = 5 * 60
DOWNLOAD_TIMEOUT = 120
PRINT_TIMEOUT = 60
SHOWN_TEXT = 2000
SHOWN_CONTROLS = 40
KEYS = {"Enter": 13, "Tab": 9, "Escape": 27, "Backspace": 8, "ArrowDown": 40, "ArrowUp": 38, "PageDown": 34, "PageUp": 33}
ALT = 1
CONTROLS = Path(__file__).with_name("controls.js").read_text()


class Downloads:
    """Follows Chromium's downloads, and moves each to the desk."""

    def __init__(self, browser):
        self.browser = browser
        self.names = {}
        self.ended = {}
        browser.listeners.append(self.hear)
        browser.call("Browser.setDownloadBehavior", behavior="allowAndName", eventsEnabled=True,
                     downloadPath=str(browser.folder))

    def hear(self, event, params, _session):
        if event == "Browser.downloadWillBegin":
            self.names[params["guid"]] = Path(params["suggestedFilename"]).name
        elif event == "Browser.downloadProgress" and params["state"] != "inProgress":
            self.ended[params["guid"]] = params["state"]

    def collect(self):
        """Waits for those that have begun, and returns a line for each."""
        deadline = time.monotonic() + DOWNLOAD_TIMEOUT
        while self.names.keys() - self.ended.keys() and self.browser.receive(deadline):
            pass
        names, self.names = self.names, {}
        lines = []
        for guid, name in names.items():
            if self.ended.pop(guid, None) != "completed":
                self.browser.send("Browser.cancelDownload", guid=guid)
                raise Failure(f"the download of {name} broke off, or took over {DOWNLOAD_TIMEOUT} seconds")
            path = free_path(Path(os.environ["MULL_DESK"], "downloads", name))
            shutil.move(self.browser.folder / guid, path)
            lines.append(f"Downloaded {path} ({path.stat().st_size} bytes).")
        return lines


def free_path(path):
    path.parent.mkdir(exist_ok=True)
    others = (path.with_stem(f"{path.stem}-{n}") for n in itertools.count(2))
    return next(p for p in itertools.chain([path], others) if not p.exists())


class Visit:
    """One caller's tab. Each method named do_… is a command, and returns what to print."""

    def __init__(self, browser, downloads):
        self.tabs = [Tab(browser)]  # the last is in use; a link in each of the others opened the next
        self.downloads = downloads
        self.used = time.monotonic()
        self.folder = "."

    @property
    def tab(self):
        return self.tabs[-1]

    def close(self, keep=0):
        while len(self.tabs) > keep:
            self.tabs.pop().close()

    def controls(self, function, *arguments):
        return self.tab.evaluate(f"{CONTROLS}; mullControls.{function}(...{json.dumps(arguments)})")

    def report(self, note):
        """Says what the last step led to."""
        if saved := self.downloads.collect():
            return "\n".join(saved)
        lines = [f"[A dialog was accepted: {message}]" for message in self.tab.dialogs]
        self.tab.dialogs.clear()
        if popup := self.tab.popup:
            self.tab.popup = None
            self.tabs.append(Tab(self.tab.browser, popup))
            note = self.tab.settle() or "It opened in a new window; `browse back` closes that."
        status = f" (status {self.tab.status})" if (self.tab.status or 0) >= 400 else ""
        lines.append(self.tab.evaluate("location.href") + status)
        text = self.tab.page().text
        lines.append(text[:SHOWN_TEXT] or "[The page shows no text; try `browse screenshot`.]")
        if len(text) > SHOWN_TEXT:
            lines.append(f"[`browse text` prints all {len(text)} characters.]")
        controls = self.controls("list")
        lines += ["", *controls[:SHOWN_CONTROLS]]
        if len(controls) > SHOWN_CONTROLS:
            lines.append(f"[`browse list [WORD]` prints all {len(controls)} controls.]")
        return "\n".join(lines + [f"[{note}]"] * bool(note))

    def mouse(self, where, modifiers=0):
        point = re.fullmatch(r"(\d+),(\d+)", where)
        x, y = map(int, point.groups()) if point else self.controls("point", number(where))
        self.tab.call("Input.dispatchMouseEvent", type="mouseMoved", x=x, y=y)
        for kind in ("mousePressed", "mouseReleased"):
            self.tab.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1,
                          modifiers=modifiers)
        return self.tab.settle()

    def do_open(self, url):
        if os.path.isfile(Path(self.folder, url)):  # Path.is_file fails on a URL that is too long for a name
            url = Path(self.folder, url).resolve().as_uri()
        elif "://" not in url:
            url = "http://" + url
        self.close(keep=1)
        return self.report(self.tab.open(url))

    def do_text(self):
        text = self.tab.page().text
        if not text:
            raise Failure("the page shows no text; try `browse screenshot`")
        return text

    def do_list(self, word=""):
        return "\n".join(c for c in self.controls("list") if word.casefold() in c.casefold()) or "There are none."

    def do_click(self, where):
        return self.report(self.mouse(where))

    def do_download(self, where):
        # With Alt, a link is saved rather than followed, but loses any name that it gives its file.
        self.mouse(where, 0 if self.controls("namesItsFile", number(where)) else ALT)
        saved = self.downloads.collect()
        if not saved:
            raise Failure("that began no download; `browse text` shows the page now")
        return "\n".join(saved)

    def do_type(self, field, text):
        if self.controls("prepare", number(field), text):
            self.tab.call("Input.insertText", text=text)
        self.tab.settle()
        return self.do_list(f"[{number(field)}] ")

    def do_press(self, key):
        if key not in KEYS:
            raise Failure("the keys are " + ", ".join(KEYS))
        named = {"key": key, "code": key, "windowsVirtualKeyCode": KEYS[key]}
        self.tab.call("Input.dispatchKeyEvent", type="keyDown", text="\r" if key == "Enter" else "", **named)
        self.tab.call("Input.dispatchKeyEvent", type="keyUp", **named)
        return self.report(self.tab.settle())

    def do_screenshot(self, file="screenshot.png"):
        path = Path(self.folder, file)
        path.write_bytes(base64.b64decode(self.tab.call("Page.captureScreenshot")["data"]))
        return f"Saved {path}; `mull look {path}` shows it to you."

    def do_pdf(self, file):
        path = Path(self.folder, file)
        printed = self.tab.call("Page.printToPDF", timeout=PRINT_TIMEOUT, printBackground=True, preferCSSPageSize=True)
        path.write_bytes(base64.b64decode(printed["data"]))
        return f"Saved {path}."

    def do_js(self, code):
        return json.dumps(self.tab.evaluate(code), ensure_ascii=False)

    def do_back(self):
        if len(self.tabs) > 1:
            self.tabs.pop().close()
            self.tab.call("Page.bringToFront")
        else:
            self.tab.evaluate("history.back()")
        return self.report(self.tab.settle())

    def do_close(self):
        self.close()
        return "Closed."


def number(word):
    if not word.strip("[]").isdecimal():
        raise Failure(f"{word!r} is not a control's number; `browse list` shows them")
    return int(word.strip("[]"))


class Server:
    def __init__(self, stack):
        self.stack = stack
        self.browser = None
        self.downloads = None
        self.visits = {}

    def drop_idle(self, seconds):
        for caller, visit in list(self.visits.items()):
            if not visit.tabs or time.monotonic() - visit.used > seconds:
                self.visits.pop(caller).close()

    def visit_of(self, caller, command):
        if caller in self.visits:
            return self.visits[caller]
        if command != "open":
            raise Failure("you have no page open; start with `browse open URL`")
        if len(self.visits) >= MOST_TABS:
            self.drop_idle(IDLE_WHEN_FULL)
        if len(self.visits) >= MOST_TABS:
            raise Failure(f"{MOST_TABS} jobs are using the browser; try again in a few minutes, or use `page`")
        if not self.browser:
            self.browser = self.stack.enter_context(Browser())
            self.downloads = Downloads(self.browser)
        self.visits[caller] = Visit(self.browser, self.downloads)
        return self.visits[caller]

    def perform(self, caller, folder, words):
        command, *arguments = words
        try:
            method = getattr(Visit, "do_" + command)
            inspect.signature(method).bind(None, *arguments)
        except (AttributeError, TypeError) as error:
            raise Failure("that is not a command with its arguments; `browse help` lists them") from error
        visit = self.visit_of(caller, command)
        visit.used, visit.folder = time.monotonic(), folder
        if command != "close":
            visit.tab.call("Page.bringToFront")
        return method(visit, *arguments)

    def answer(self, request):
        try:
            return {"output": self.perform(**request)}
        except Ended as failure:
            self.visits.clear()
            return {"failure": str(failure)}
        except (Failure, OSError) as failure:
            return {"failure": str(failure)}


def serve(path):
    """Answers one request at a time, and ends when no tab is left."""
    with contextlib.ExitStack() as stack, socket.socket(socket.AF_UNIX) as listener:
        server = Server(stack)
        Path(path).unlink(missing_ok=True)
        listener.bind(path)
        listener.listen()
        listener.settimeout(60)
        while True:
            # A caller that has gone needs no answer.
            with contextlib.suppress(socket.timeout, ConnectionError, json.JSONDecodeError):
                with listener.accept()[0] as connection:
                    answer = server.answer(json.loads(connection.makefile().readline()))
                    server.drop_idle(IDLE)
                    if not server.visits:
                        listener.close()  # before the answer, so that the next caller starts a new process
                    connection.sendall(json.dumps(answer).encode())
            server.drop_idle(IDLE)
            if not server.visits:
                return


serve(sys.argv[1])
