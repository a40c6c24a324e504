"""usage: browse COMMAND

  open URL           load a page, and print its start and its controls
  text               print the whole page
  list [WORD]        list what can be clicked or typed into, each with its number
  click N            click on a control, or with `click X,Y` on a point of the screenshot
  type N TEXT        replace a field's text, or choose an option of a list
  press KEY          Enter, Tab, Escape, Backspace, ArrowDown, ArrowUp, PageDown or PageUp
  download N         save what a link or a button gives, in downloads/ on the desk
  screenshot [FILE]  save a picture of the window, for `mull look`
  pdf FILE           print the page to a PDF file
  js CODE            print the value of a JavaScript expression
  back, close

The mind and each job have a tab of their own, and share cookies. A tab closes after 30 minutes without use.
"""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

from common import Failure, run

# The guest's own folder, which no other sandbox shares.
SOCKET = Path(os.environ["MULL_SOCKET"]).with_name("browser")
START_TIMEOUT = 20


def connect():
    """Reaches the process that holds Chromium, and starts it if need be. The hold keeps two from doing so."""
    connection = socket.socket(socket.AF_UNIX)
    if connection.connect_ex(str(SOCKET)) == 0:
        return connection
    log = SOCKET.with_suffix(".log")
    with open(log, "wb") as output:
        server = subprocess.Popen([sys.executable, "-B", Path(__file__).with_name("tabs.py"), SOCKET],
                                  stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True)
    deadline = time.monotonic() + START_TIMEOUT
    while connection.connect_ex(str(SOCKET)) != 0:
        if server.poll() is not None or time.monotonic() > deadline:
            raise Failure("the browser did not start: " + log.read_text()[-300:])
        time.sleep(0.05)
    return connection


def main():
    if sys.argv[1:] in ([], ["help"], ["--help"], ["-h"]):
        print(__doc__)
        return
    caller = os.environ.get("MULL_BRANCH", "script")
    request = {"caller": caller, "folder": os.getcwd(), "words": sys.argv[1:]}
    with connect() as connection:
        try:
            connection.sendall(json.dumps(request).encode() + b"\n")
            answer = json.load(connection.makefile())
        except (OSError, ValueError) as error:
            raise Failure(f"the browser ended; {SOCKET}.log may say why. `browse open URL` starts another") from error
    if "failure" in answer:
        raise Failure(answer["failure"])
    print(answer["output"])


run(main)
