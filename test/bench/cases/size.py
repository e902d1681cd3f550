"""The two sizes of each case, and the tensors that many cases share."""

from dataclasses import dataclass

import numpy as np

from support.differential import const, integers, normal, uniform


@dataclass(frozen=True)
class Size:
    name: str

    def __call__(self, small, large):
        return small if self.name == "small" else large

    @property
    def rows(self):
        return self(4, 512)

    @property
    def width(self):
        return self(64, 768)

    @property
    def channels(self):
        return self(16, 64)

    @property
    def side(self):
        return self(8, 56)

    def tokens(self, dtype=np.float32):
        """A transformer's activations."""
        return normal(self.rows, self.width, dtype=dtype)

    def between(self, low, high):
        return uniform(low, high, self.rows, self.width)

    def integers(self, low=0, high=100, dtype=np.int64):
        return integers(low, high, self.rows, self.width, dtype=dtype)

    def mask(self):
        return self.tokens() > 0

    def image(self):
        """A convolutional network's activations."""
        return normal(1, self.channels, self.side, self.side)


SMALL, LARGE = Size("small"), Size("large")


def weights(*shape):
    """Scaled so that sums over them stay near 1."""
    return const(normal(*shape) / np.float32(np.sqrt(np.prod(shape) / shape[0])))
