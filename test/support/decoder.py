"""A tiny decoder with seeded weights, whose inputs and outputs are named as Optimum names them."""

import numpy as np
import onnx

from support.command import parse_model

VOCABULARY, HEADS, DEPTH = 2000, 2, 16

GRAPH = f"""decoder (
  int64[batch, new] input_ids,
  float[batch, {HEADS}, past, {DEPTH}] "past_key_values.0.key",
  float[batch, {HEADS}, past, {DEPTH}] "past_key_values.0.value"
) => (
  float[batch, new, {VOCABULARY}] logits,
  float[batch, {HEADS}, total, {DEPTH}] "present.0.key",
  float[batch, {HEADS}, total, {DEPTH}] "present.0.value"
) <int64[4] apart = {{0, 0, {HEADS}, {DEPTH}}}, int64[3] together = {{0, 0, {HEADS * DEPTH}}}> {{
  x = Gather(embedding, input_ids)
  heads = Reshape(x, apart)
  q = Transpose<perm = [0, 2, 1, 3]>(heads)
  k = MatMul(q, to_keys)
  v = MatMul(q, to_values)
  copied = Concat<axis = 2>("past_key_values.0.key")
  "present.0.key" = Concat<axis = 2>(copied, k)
  "present.0.value" = Concat<axis = 2>("past_key_values.0.value", v)
  turned = Transpose<perm = [0, 1, 3, 2]>("present.0.key")
  scores = MatMul(q, turned)
  shares = Softmax(scores)
  mixed = MatMul(shares, "present.0.value")
  back = Transpose<perm = [0, 2, 1, 3]>(mixed)
  y = Reshape(back, together)
  logits = MatMul(y, to_logits)
}}"""
PAST = ["past_key_values.0.key", "past_key_values.0.value"]


def save_decoder(path):
    model, random = parse_model(GRAPH), np.random.default_rng(0)
    width = HEADS * DEPTH
    shapes = {
        "embedding": (VOCABULARY, width),
        "to_keys": (DEPTH, DEPTH),
        "to_values": (DEPTH, DEPTH),
        "to_logits": (width, VOCABULARY),
    }
    for name, shape in shapes.items():
        model.graph.initializer.append(
            onnx.numpy_helper.from_array(random.standard_normal(shape, np.float32) / 2, name)
        )
    onnx.save(model, path)
    return path


def empty_cache(batch):
    return [np.zeros((batch, HEADS, 0, DEPTH), np.float32)] * len(PAST)
