#!/usr/bin/env python3
"""Loads the server with wrk, with and without batching and replay, and prints a table. For Linux."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import sentences
from running import Server, running


def processor_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def measure(server: Server, bodies: str, clients: int, seconds: int) -> str:
    script = Path(__file__).with_name("load.lua")
    command = ["wrk", f"-t{min(clients, 2)}", f"-c{clients}", f"-d{seconds}", "--timeout=60", f"-s{script}"]
    before, used, start = server.call("/status"), processor_seconds(server.pid), time.monotonic()
    output = subprocess.check_output([*command, server.url + "/embed", "--", bodies], text=True)
    cores = (processor_seconds(server.pid) - used) / (time.monotonic() - start)
    while (after := server.call("/status"))["held"]:
        time.sleep(0.01)
    load = json.loads(output.splitlines()[-1])
    if load["errors"] or not load["requests"]:
        sys.exit(f"the load failed:\n{output}")
    batch = (after["sentences"] - before["sentences"]) / (after["batches"] - before["batches"])
    rate = load["requests"] / load["seconds"]
    return f"{rate:,.0f} | {load['median']:.2f} | {load['tail']:.2f} | {cores:.1f} | {batch:.0f}"


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("program", help="the server's executable")
parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2")
parser.add_argument("--clients", type=int, nargs="+", default=[1, 256])
parser.add_argument("--seconds", type=int, default=4, help="for each row")
arguments = parser.parse_args()
if not shutil.which("wrk"):
    sys.exit("wrk is not installed")

print("| Clients | Batching | Replay | Requests/s | Median, ms | 99th, ms | Server's cores | Mean batch |")
print("| --- " * 8 + "|")
with tempfile.NamedTemporaryFile("w") as bodies:
    for text in sentences.plain(1000, 5, 25):
        print(json.dumps({"inputs": text}), file=bodies, flush=True)
    for batching, first in [("yes", []), ("no", ["--batch-sentences=1"])]:
        for replay, second in [("yes", []), ("no", ["--no-replay"])]:
            with running(arguments.program, arguments.model, *first, *second) as server:
                measure(server, bodies.name, max(arguments.clients), seconds=1)
                # One client's requests are never batched.
                for clients in (count for count in arguments.clients if count > 1 or not first):
                    figures = measure(server, bodies.name, clients, arguments.seconds)
                    print(f"| {clients} | {batching} | {replay} | {figures} |", flush=True)
                status = server.call("/status")
print(f"\n{server.device}, {status['tokens'] / status['sentences']:.1f} tokens to a sentence")
