#!/usr/bin/env python3
"""Compares 64 greedy tokens of five prompts, and the last logits, with those of transformers in f32."""

import sys
import tempfile

import numpy
import torch
import transformers

from common import PROMPTS, load, parser, run

arguments = parser(__doc__).parse_args()
model = load(arguments.model, "cpu", torch.float32)
tokenizer = transformers.AutoTokenizer.from_pretrained(arguments.model)
with tempfile.NamedTemporaryFile() as file:
    ours = run(arguments, PROMPTS, "--tokens", "64", "--logits", file.name)
    logits = numpy.fromfile(file.name, numpy.float32)

equal = 0
for prompt, tokens in zip(PROMPTS, ours.tokens, strict=True):
    ids = tokenizer(prompt, return_tensors="pt").input_ids
    end = model.config.eos_token_id
    wanted = model.generate(ids, max_new_tokens=64, do_sample=False, pad_token_id=end)[0, ids.shape[1] :].tolist()
    if tokens == [token for token in wanted if token != end]:
        equal += 1
    else:
        print(f"{prompt[:40]!r} gives {tokenizer.decode(tokens)!r}, and not {tokenizer.decode(wanted)!r}")

with torch.inference_mode():
    text = tokenizer(PROMPTS[-1]).input_ids + ours.tokens[-1][:63]
    difference = abs(model(torch.tensor([text])).logits[0, -1].numpy() - logits).max()
print(
    f"{ours.device}, transformers {transformers.__version__}: {equal} of {len(PROMPTS)} prompts give equal tokens "
    f"({sum(map(len, ours.tokens))} in all), and the last logits differ by at most {difference:.1e}"
)
# Halves may turn a near tie.
sys.exit(0 if (difference < 0.5 if arguments.half else difference < 2e-3 and equal == len(PROMPTS)) else 1)
