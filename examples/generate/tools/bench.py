#!/usr/bin/env python3
"""Times greedy generation at batch 1 against PyTorch, which replays a CUDA graph of one token on a GPU."""

import statistics
import time
from collections.abc import Callable

import torch
import transformers

from common import PROMPTS, load, parser, run

ROUNDS = 6

options = parser(__doc__)
options.add_argument("--tokens", type=int, default=128)
arguments = options.parse_args()
on_gpu = torch.cuda.is_available()
model = load(arguments.model, "cuda" if on_gpu else "cpu", torch.float16 if arguments.half else torch.float32)
prompt = transformers.AutoTokenizer.from_pretrained(arguments.model)(PROMPTS[0], return_tensors="pt").input_ids
prompt = prompt.to(model.device)

# A round gives the milliseconds to its first token, and the rate of the rest.
Round = Callable[[], tuple[float, float]]


def timed(first: Callable[[], object], step: Callable[[], object]) -> tuple[float, float]:
    wait = torch.cuda.synchronize if on_gpu else lambda: None
    start = time.perf_counter()
    first()
    wait()
    middle = time.perf_counter()
    for _ in range(arguments.tokens - 1):
        step()
    wait()
    return (middle - start) * 1e3, (arguments.tokens - 1) / (time.perf_counter() - middle)


def eager() -> Round:
    """The cache grows with the text, which on a processor is quicker than a static one."""
    token, cache = prompt, None

    def step() -> None:
        nonlocal token, cache
        output = model(token, past_key_values=cache, use_cache=True, logits_to_keep=1)
        token, cache = output.logits[:, -1:].argmax(-1), output.past_key_values

    def first() -> None:
        nonlocal token, cache
        token, cache = prompt, None
        step()

    return lambda: timed(first, step)


def graph(is_fused: bool) -> Round:
    """The model's own modules over a static cache as long as its context. No token goes to the host."""
    config, body, device = model.config, model.transformer, model.device
    shape = (config.n_layer, 2, 1, config.n_head, config.n_positions, config.n_embd // config.n_head)
    cache = torch.zeros(shape, dtype=model.dtype, device=device)
    everywhere = torch.arange(config.n_positions, device=device)
    token, position = prompt[:, :1].clone(), everywhere[:1].clone()

    def forward(tokens: torch.Tensor, positions: torch.Tensor) -> None:
        state = body.wte(tokens) + body.wpe(positions)
        mask = torch.where(everywhere <= positions[:, None], 0.0, -torch.inf).to(model.dtype)
        for block, (keys, values) in zip(body.h, cache):
            projected = block.attn.c_attn(block.ln_1(state))
            query, key, value = projected.unflatten(-1, (3, config.n_head, -1)).permute(2, 0, 3, 1, 4)
            keys.index_copy_(2, positions, key)
            values.index_copy_(2, positions, value)
            if is_fused:
                attended = torch.nn.functional.scaled_dot_product_attention(query, keys, values, mask)
            else:
                attended = torch.baddbmm(mask, query[0], keys[0].mT, alpha=0.125).softmax(-1) @ values
            state = state + block.attn.c_proj(attended.transpose(1, 2).flatten(2))
            inner = torch.nn.functional.gelu(block.mlp.c_fc(block.ln_2(state)), approximate="tanh")
            state = state + block.mlp.c_proj(inner)
        token.copy_(model.lm_head(body.ln_f(state[:, -1:])).argmax(-1))
        position.copy_(positions[-1:] + 1)

    def first() -> None:
        forward(prompt, everywhere[: prompt.shape[1]])

    forward(token, position)
    replay = torch.cuda.CUDAGraph()
    with torch.cuda.graph(replay):
        forward(token, position)
    return lambda: timed(first, replay.replay)


def medians(one_round: Round) -> tuple[float, float]:
    firsts, rates = zip(*[one_round() for _ in range(ROUNDS)][1:])
    return statistics.median(firsts), statistics.median(rates)


with torch.inference_mode():
    # The baseline is the quicker way to attend.
    ways = [graph(is_fused=True), graph(is_fused=False)] if on_gpu else [eager()]
    first, rate = max(map(medians, ways), key=lambda figures: figures[1])
ours = run(arguments, PROMPTS[:1] * ROUNDS, "--tokens", str(arguments.tokens), "--at-once", "1")
our_first, our_rate = statistics.median(ours.first[1:]), statistics.median(ours.rates[1:])
print(f"{ours.device}, {model.dtype}, a prompt of {prompt.shape[1]} tokens and {len(ours.tokens[0])} more")
print(f"generate: {our_rate:.1f} tokens/s, the first after {our_first:.2f} ms")
print(f"PyTorch {torch.__version__} on {model.device}: {rate:.1f} tokens/s, the first after {first:.2f} ms")
print(f"ratio: {our_rate / rate:.2f}")
