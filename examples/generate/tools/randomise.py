#!/usr/bin/env python3
"""Saves a model with seeded weights, for a machine that can't get the real ones."""

import argparse

import torch
import transformers

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", help="a folder that has a config.json and a tokenizer.json")
folder = parser.parse_args().folder

torch.manual_seed(0)
model = transformers.GPT2LMHeadModel(transformers.GPT2Config.from_pretrained(folder))
# A new model's gains are all one and its biases zero, which would hide a mistake in them.
for parameter in model.parameters():
    parameter.data += torch.randn_like(parameter) * (0.1 if parameter.dim() == 1 else 0.02)
model.save_pretrained(folder)
