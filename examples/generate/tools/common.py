"""What the comparisons with transformers share: their arguments, the model and the program."""

import argparse
import re
import subprocess
from dataclasses import dataclass

import torch
import transformers

# They are model-written.
PROMPTS = [
    "The old lighthouse keeper opened the door, and found that the sea had",
    "Rust",
    "def fibonacci(n):\n    if n < 2:\n",
    "Les élèves de l’école de Zürich ont écrit 你好 🙂 parce que",
    "In 1905 a clerk at the patent office in Bern published four papers. " * 12 + "The fifth paper",
]


def parser(description: str | None) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("program", help="the executable of generate")
    arguments.add_argument("--model", default="openai-community/gpt2")
    arguments.add_argument("--half", action="store_true")
    return arguments


def load(name: str, device: str, dtype: torch.dtype) -> transformers.GPT2LMHeadModel:
    return transformers.GPT2LMHeadModel.from_pretrained(name, dtype=dtype).to(device).eval()


@dataclass
class Run:
    device: str
    # The tokens of each prompt, the milliseconds to the first, and the rate of the rest.
    tokens: list[list[int]]
    first: list[float]
    rates: list[float]


def run(arguments: argparse.Namespace, prompts: list[str], *options: str) -> Run:
    command = [arguments.program, "--model", arguments.model, "--greedy", "--ids", *options]
    command += ["--half"] * arguments.half + ["--", *prompts]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        raise SystemExit(done.stderr)
    return Run(
        device=re.findall(r"Ready on (.*) after", done.stderr)[0],
        tokens=[[int(token) for token in line.split()] for line in done.stdout.split("\n")],
        first=[float(time) for time in re.findall(r"the first after ([\d.]+) ms", done.stderr)],
        rates=[float(rate) for rate in re.findall(r"then ([\d.]+) a second", done.stderr)],
    )
