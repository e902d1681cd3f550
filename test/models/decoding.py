"""Greedy decoding with a cache, for decoders whose ports are named as Optimum names them."""

import numpy as np


class Decoder:
    def __init__(self, session, start):
        """`start` has the prompt's `input_ids`, and whatever else stays the same from step to step."""
        self.session, self.length = session, 0
        self.names = [port.name for port in session.get_inputs()]
        self.values = {port.name: empty_cache(port) for port in session.get_inputs() if port.name.startswith("past_")}
        self.values.update(start)
        self.advance(start["input_ids"])

    def advance(self, ids):
        first, self.length = self.length, self.length + ids.shape[1]
        self.values["input_ids"], self.values["use_cache_branch"] = ids, np.array([first > 0])
        self.values["position_ids"] = np.arange(first, self.length)[None]
        self.values["attention_mask"] = np.ones((1, self.length), np.int64)
        self.feed = {name: self.values[name] for name in self.names}

    def step(self):
        """Gives the next token."""
        outputs = dict(zip((port.name for port in self.session.get_outputs()), self.session.run(None, self.feed)))
        for name, value in outputs.items():
            # A merged decoder computes the encoder's keys and values only on its first step.
            if name.startswith("present") and not (".encoder." in name and self.feed["use_cache_branch"]):
                self.values[name.replace("present", "past_key_values")] = value
        token = int(outputs["logits"][0, -1].argmax())
        self.advance(np.array([[token]]))
        return token


def empty_cache(port):
    _, heads, _, features = port.shape
    return np.zeros((1, heads, 0, features), np.float32)
