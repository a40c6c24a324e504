"""Drives a headless Chromium, over the pipe of its DevTools protocol."""

import contextlib
import json
import os
import select
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from urllib.parse import urlsplit

from common import Failure, missing
from markup import Page

START_TIMEOUT = 40
CALL_TIMEOUT = 10
LOAD_TIMEOUT = 10
# A page has settled once it has had no request under way for this long.
QUIET = 0.6

FLAGS = [
    "--headless", "--remote-debugging-pipe", "--window-size=1280,900", "--disable-gpu", "--disable-dev-shm-usage",
    "--no-sandbox",  # its own needs privileges that mull's sandbox withholds
    # Left to itself, it calls its maker's services.
    "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync",
    "--disable-default-apps", "--disable-extensions", "--disable-domain-reliability", "--no-pings",
    "--disable-features=HttpsUpgrades,AutofillServerCommunication,NetworkTimeServiceQuerying,OptimizationHints,"
    "Translate,MediaRouter,PreconnectToSearch,AimEnabled,AimServerEligibilityEnabled",
    "--gaia-url=http://localhost:1", "--google-base-url=http://localhost:1", "--gcm-checkin-url=http://localhost:1",
    "--component-updater=url-source=http://localhost:1",
]
PREFERENCES = {"plugins": {"always_open_pdf_externally": True}, "net": {"network_prediction_options": 2}}

SOURCE = """(() => {
  const shadowRoots = [];
  const collect = root => root.querySelectorAll("*").forEach(e => {
    if (e.shadowRoot) { shadowRoots.push(e.shadowRoot); collect(e.shadowRoot); }
  });
  collect(document);
  return [document.documentElement?.getHTML({shadowRoots}) ?? "", location.href];
})()"""


class Timeout(Failure):
    pass


class Ended(Failure):
    pass


class Browser:
    """A Chromium with a profile of its own. It ends with this process, since its pipe then closes."""

    def __init__(self):
        program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
        if not program:
            raise missing("chromium")
        self.folder = Path(tempfile.mkdtemp(prefix="chromium-"))
        (self.folder / "Default").mkdir()
        (self.folder / "Default/Preferences").write_text(json.dumps(PREFERENCES))
        flags = [*FLAGS, f"--user-data-dir={self.folder}"]
        if proxy := os.environ.get("http_proxy"):
            flags.append("--proxy-server=" + urlsplit(proxy).netloc.rpartition("@")[2])
        # Chromium wants its pipe on descriptors 3 and 4.
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh", program, *flags, "about:blank"]
        with open(self.folder / "log", "wb") as log:
            self.process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, start_new_session=True)
        self.unread = bytearray()
        self.calls = 0
        self.listeners = []
        self.call("Target.setDiscoverTargets", timeout=START_TIMEOUT, discover=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        shutil.rmtree(self.folder, ignore_errors=True)

    def send(self, method, session=None, **params):
        self.calls += 1
        message = {"id": self.calls, "method": method, "params": params}
        if session:
            message["sessionId"] = session
        try:
            self.process.stdin.write(json.dumps(message).encode() + b"\0")
            self.process.stdin.flush()
        except BrokenPipeError as error:
            raise self.ended() from error
        return self.calls

    def call(self, method, session=None, timeout=CALL_TIMEOUT, **params):
        number = self.send(method, session, **params)
        deadline = time.monotonic() + timeout
        while message := self.receive(deadline):
            if message.get("id") != number:
                continue
            if "error" in message:
                raise Failure("Chromium says: " + message["error"]["message"])
            return message["result"]
        raise Timeout(f"the page did not answer in {timeout} seconds")

    def receive(self, deadline):
        """Returns the next message, or None at the deadline. The listeners hear of each event."""
        while b"\0" not in self.unread:
            left = deadline - time.monotonic()
            if left <= 0 or not select.select([self.process.stdout], [], [], left)[0]:
                return None
            data = os.read(self.process.stdout.fileno(), 1 << 20)
            if not data:
                raise self.ended()
            self.unread += data
        data, _, self.unread = self.unread.partition(b"\0")
        message = json.loads(data)
        if "method" in message:
            for listener in self.listeners:
                listener(message["method"], message["params"], message.get("sessionId"))
        return message

    def ended(self):
        said = " ".join((self.folder / "log").read_text(errors="replace")[-300:].split())
        return Ended(f"Chromium ended, perhaps for lack of memory; try again. Its last words: {said}")


class Tab:
    """One page of a Browser."""

    def __init__(self, browser, target=None):
        self.browser = browser
        self.target = target or browser.call("Target.createTarget", timeout=START_TIMEOUT, url="about:blank")["targetId"]
        self.session = browser.call("Target.attachToTarget", targetId=self.target, flatten=True)["sessionId"]
        self.requests = set()
        self.active = time.monotonic()
        self.status = None
        self.dialogs = []
        self.popup = None
        browser.listeners.append(self.hear)
        self.call("Page.enable", timeout=START_TIMEOUT)
        self.call("Network.enable")

    def close(self):
        self.browser.listeners.remove(self.hear)
        self.browser.send("Target.closeTarget", targetId=self.target)

    def call(self, method, **params):
        return self.browser.call(method, self.session, **params)

    def hear(self, event, params, session):
        if event == "Target.targetCreated" and params["targetInfo"].get("openerId") == self.target:
            self.popup = params["targetInfo"]["targetId"]
        if session != self.session:
            return
        if event == "Network.requestWillBeSent" and params.get("type") != "EventSource":
            self.requests.add(params["requestId"])
        elif event in ("Network.loadingFinished", "Network.loadingFailed"):
            self.requests.discard(params["requestId"])
            self.active = time.monotonic()
        elif event == "Page.frameNavigated" and params["frame"]["id"] == self.target:
            self.requests &= {params["frame"]["loaderId"]}  # the old page's requests report no end
        elif event == "Network.responseReceived" and params["type"] == "Document":
            if params.get("frameId") == self.target:
                self.status = params["response"]["status"]
        elif event == "Page.javascriptDialogOpening":
            self.dialogs.append(params["message"][:300])
            self.browser.send("Page.handleJavaScriptDialog", self.session, accept=True)

    def open(self, url):
        """Loads a page. Returns what settle does."""
        try:
            result = self.call("Page.navigate", timeout=2 * LOAD_TIMEOUT, url=url)
        except Timeout as error:
            self.call("Page.stopLoading")
            raise Failure(f"{url} did not answer in {2 * LOAD_TIMEOUT} seconds") from error
        error = result.get("errorText")
        if error and error != "net::ERR_ABORTED":  # which is how a download looks
            raise Failure(f"cannot open {url}: {error}; `curl -I` may say why")
        return self.settle()

    def settle(self):
        """Waits for the page to go quiet. Returns a note if it does not, and otherwise ''."""
        self.active = time.monotonic()
        deadline = self.active + LOAD_TIMEOUT
        while time.monotonic() < deadline:
            self.browser.receive(time.monotonic() + 0.1)
            if not self.requests and time.monotonic() > self.active + QUIET:
                if not self.page().is_blank() or time.monotonic() > self.active + 5 * QUIET:
                    return ""
        self.requests.clear()  # so that they do not hold up each later step
        return f"It was still loading after {LOAD_TIMEOUT} seconds; this is what had come."

    def evaluate(self, script):
        try:
            answer = self.call("Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True)
        except Timeout as error:
            self.browser.send("Runtime.terminateExecution", self.session)
            raise Failure(f"the page was busy for {CALL_TIMEOUT} seconds, so its script was stopped") from error
        if "exceptionDetails" in answer:
            raise Failure(answer["result"].get("description", "the script failed").split("\n")[0])
        return answer["result"].get("value")

    def page(self):
        return Page(*self.evaluate(SOURCE))
