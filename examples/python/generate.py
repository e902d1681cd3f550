"""Continues a prompt with the likeliest token each time.

pip install 'tokenizers>=1'
optimum-cli export onnx --model distilbert/distilgpt2 distilgpt2
python generate.py distilgpt2/model.onnx distilgpt2/tokenizer.json "The compiler"
"""

import sys

import numpy as np
from tokenizers import Tokenizer

import onnxrule

NEW_TOKENS = 30

model, vocabulary, prompt = sys.argv[1:]
tokenizer = Tokenizer.from_file(vocabulary).compile()
# With a growing cache, a step writes only its own keys and values, and copies none of the earlier ones.
session = onnxrule.InferenceSession(model, growing_cache=True)
shapes = {port.name: port.shape for port in session.get_inputs()}
pasts = [name for name in shapes if name.startswith("past_key_values")]
wanted = ["logits", *(name.replace("past_key_values", "present") for name in pasts)]

cache = [np.zeros((1, shapes[name][1], 0, shapes[name][3]), np.float32) for name in pasts]
tokens, seen = list(tokenizer.encode(prompt).ids), 0
for _ in range(NEW_TOKENS):
    feed = {
        "input_ids": np.array([tokens[seen:]], np.int64),
        "position_ids": np.arange(seen, len(tokens))[None],
        "attention_mask": np.ones((1, len(tokens)), np.int64),
        **dict(zip(pasts, cache)),
    }
    logits, *cache = session.run(wanted, {name: feed[name] for name in shapes})
    seen = len(tokens)
    tokens.append(int(logits[0, -1].argmax()))
print(tokenizer.decode(tokens))
