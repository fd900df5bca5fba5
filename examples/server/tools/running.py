"""The server as a child process."""

import contextlib
import json
import re
import subprocess
import sys
import urllib.request
from collections.abc import Iterator
from typing import Any


class Server:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        line = process.stdout.readline()
        started = re.fullmatch(r"Listening on (\S+) with (.*)\n", line)
        if not started:
            sys.exit("the server did not start")
        self.url, self.device = started.groups()
        self.pid = process.pid

    def call(self, route: str, body: object = None) -> Any:
        data = body and json.dumps(body, ensure_ascii=False).encode()
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(self.url + route, data) as answer:
            return json.load(answer)


@contextlib.contextmanager
def running(program: str, model: str, *options: str) -> Iterator[Server]:
    command = [program, "--model", model, "--port", "0", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Server(process)
        finally:
            process.terminate()
    if process.returncode:
        sys.exit(f"the server ended with {process.returncode}")
