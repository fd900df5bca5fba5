#!/usr/bin/env python3
"""Times the server's workers against PyTorch in f32 on the same batch of tokens, with no HTTP or tokeniser."""

import argparse
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable

import torch
import transformers

TURNS = 6

on_gpu = torch.cuda.is_available()
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2")
parser.add_argument("--sentences", type=int, default=128, help="in a batch")
parser.add_argument("--tokens", type=int, default=21, help="in a sentence")
parser.add_argument("--batches", type=int, default=100 if on_gpu else 2, help="in a turn")
parser.add_argument("--json", action="store_true", help="print only the two rates, as scripts/bench takes them")
parser.add_argument("command", nargs="+", help="what runs benches/batches.rs, given the model")
arguments = parser.parse_args()

model = transformers.AutoModel.from_pretrained(arguments.model, dtype=torch.float32, add_pooling_layer=False)
model = model.to("cuda" if on_gpu else "cpu").eval()
torch.manual_seed(0)
# The sentences are equally long, so PyTorch has no padding and needs no mask.
ids = torch.randint(model.config.vocab_size, (arguments.sentences, arguments.tokens))


def embed(tokens: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.normalize(model(tokens).last_hidden_state.mean(1))


def turn_of(forward: Callable[[torch.Tensor], torch.Tensor]) -> Callable[[], float]:
    """Every batch goes to the device and its embeddings come back, and only the last is waited for."""
    source, tokens = ids.pin_memory() if on_gpu else ids, ids.to(model.device)
    result = torch.empty(arguments.sentences, model.config.hidden_size, pin_memory=on_gpu)

    def turn() -> float:
        start = time.perf_counter()
        for _ in range(arguments.batches):
            result.copy_(forward(tokens.copy_(source, non_blocking=True)), non_blocking=True)
        if on_gpu:
            torch.cuda.synchronize()
        return time.perf_counter() - start

    return turn


def graphed() -> Callable[[torch.Tensor], torch.Tensor]:
    graph, captured = torch.cuda.CUDAGraph(), ids.cuda()
    with torch.cuda.graph(graph):
        embeddings = embed(captured)

    def replay(tokens: torch.Tensor) -> torch.Tensor:
        captured.copy_(tokens)
        graph.replay()
        return embeddings

    return replay


pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
with torch.inference_mode(), subprocess.Popen([*arguments.command, arguments.model], **pipes) as ours:

    def ask(question: object) -> object:
        print(json.dumps(question), file=ours.stdin, flush=True)
        return json.loads(ours.stdout.readline() or sys.exit("the workers have ended"))

    difference = (torch.tensor(ask(ids.tolist())) - embed(ids.to(model.device)).cpu()).abs().max()
    if not difference < 1e-4:
        sys.exit(f"the embeddings differ by {difference:.1e}")
    turns = {"the server's workers": lambda: ask(arguments.batches), "PyTorch": turn_of(embed)}
    if on_gpu:
        turns["PyTorch, as a CUDA graph"] = turn_of(graphed())
    rounds = [[turn() for turn in turns.values()] for _ in range(TURNS)][1:]

rates = [arguments.sentences * arguments.batches / statistics.median(times) for times in zip(*rounds)]
if arguments.json:
    print(json.dumps({"ours": rates[0], "baseline": max(rates[1:]), "on_gpu": on_gpu}))
    sys.exit()
for name, rate in zip(turns, rates):
    print(f"{name}: {rate:,.0f} sentences/s")
print(f"ratio to the faster: {rates[0] / max(rates[1:]):.2f}, with PyTorch {torch.__version__} on {model.device}")
