"""Ranks sentences by their likeness to the first. Only the import differs from a script for ONNX Runtime.

pip install huggingface_hub 'tokenizers>=1'
python embed.py
"""

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Padding, Tokenizer

import onnxrule as ort

MODEL = "Xenova/all-MiniLM-L6-v2"
SENTENCES = ["How do I bake bread?", "The train leaves at noon.", "Knead the dough, and let it rise."]

tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
tokenizer.padding = Padding()
encodings = tokenizer.compile().encode_batch(SENTENCES)
ids = np.array([one.ids for one in encodings], np.int64)
mask = np.array([one.attention_mask for one in encodings], np.int64)

options = ort.SessionOptions()
options.intra_op_num_threads = 2
session = ort.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"), options, providers=["CPUExecutionProvider"])
feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
(tokens,) = session.run([session.get_outputs()[0].name], feed)

embeddings = (tokens * mask[..., None]).sum(axis=1)
embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
for likeness, sentence in sorted(zip(embeddings @ embeddings[0], SENTENCES), reverse=True):
    print(f"{likeness:.3f} {sentence}")
