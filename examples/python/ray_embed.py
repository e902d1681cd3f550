"""Embeds each line of some text files on all the workers of a Ray cluster, and writes the results as Parquet.

pip install 'ray[data]' huggingface_hub 'tokenizers>=1'
python ray_embed.py TEXT_FOLDER OUTPUT_FOLDER WORKERS

The first worker on each machine compiles the model for that machine's CPU. The others load it from the cache, and all
share one copy of its weights.
"""

import sys

import numpy as np
import ray
from huggingface_hub import hf_hub_download
from tokenizers import Padding, Tokenizer, Truncation

import onnxrule

MODEL = "Xenova/all-MiniLM-L6-v2"


class Embedder:
    def __init__(self) -> None:
        tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
        tokenizer.padding, tokenizer.truncation = Padding(), Truncation(max_length=256)
        self.tokenizer = tokenizer.compile()
        self.session = onnxrule.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"), threads=1)

    def __call__(self, batch: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        encodings = self.tokenizer.encode_batch(batch["text"].tolist())
        ids = np.array([one.ids for one in encodings], np.int64)
        mask = np.array([one.attention_mask for one in encodings], np.int64)
        feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        (tokens,) = self.session.run(None, feed)
        sums = tokens.sum(axis=1, where=mask[..., None] == 1)
        return {"text": batch["text"], "embedding": sums / np.linalg.norm(sums, axis=1, keepdims=True)}


if __name__ == "__main__":
    source, destination, workers = sys.argv[1:]
    pool = ray.data.ActorPoolStrategy(size=int(workers))
    ray.data.read_text(source).map_batches(Embedder, batch_size=32, num_cpus=1, compute=pool).write_parquet(destination)
