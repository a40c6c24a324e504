"""What the tools share: how they fail, and how they ask for a missing program."""

import shutil
import signal
import sys
from pathlib import Path


class Failure(Exception):
    """A tool could not do its job. The text gives the cause and the remedy."""


def missing(package):
    return Failure(f"this needs {package}; run `mull sandbox install {package}`, and try again in the next block")


def need(program, package):
    if not shutil.which(program):
        raise missing(package)


def run(main):
    """Runs a tool, and turns a Failure into one line and exit status 1."""
    sys.stdout.reconfigure(errors="replace", line_buffering=True)
    try:
        main()
    except BrokenPipeError:  # as in `page URL | head`
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        signal.raise_signal(signal.SIGPIPE)
    except Failure as failure:
        sys.exit(f"{Path(sys.argv[0]).stem}: {failure}")
