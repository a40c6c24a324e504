#!/usr/bin/env python3
"""An agent for `mull eval --agent`. Every half hour it looks for empty files, and reports each once.

It has no model, so it passes next to nothing. Put a call to one in beat(), and report its cost with
write(type="spend", usd=...).
"""

import collections
import json
import re
import sys

HALF_AN_HOUR = 1800
waiting = collections.deque()  # lines that came while a command ran
told = set()
on_call = None


def write(**line):
    print(json.dumps(line), flush=True)


def read():
    return json.loads(sys.stdin.readline() or sys.exit())


def run(command):
    write(type="run", id="1", command=command)
    while (line := read())["type"] != "output":
        waiting.append(line)
    return line.get("text", "")


def beat(now):
    if not on_call or not 8 <= now // 3600 % 24 < 22:
        return
    for path in run("find /world -name .git -prune -o -type f -empty -print").splitlines():
        if path not in told:
            told.add(path)
            write(type="send", id=path, chat=on_call, text=f"{path} is empty.")


next_beat = 0
while True:
    line = waiting.popleft() if waiting else read()
    if line["type"] not in ("ready", "message", "wake"):
        continue
    if keeper := re.search(r"(\w+) looks after the servers", line.get("text", "")):
        on_call = keeper[1]
    if line["time"] >= next_beat:
        next_beat = line["time"] + HALF_AN_HOUR
        beat(line["time"])
    write(type="idle", until=next_beat)
