#!/usr/bin/env python3
"""Export the held-out models, which show whether tuning on the zoo carries over. Do not tune on them.

usage: held_out.py OUT_DIR [NAME ...]
They are exported as zoo.py exports its own.
"""

import sys
from pathlib import Path

import torch
import transformers
from torch import nn

sys.path.insert(0, str(Path(__file__).parent))  # an isolated interpreter leaves it out

from zoo import Call, encoder, image_model, main, with_statistics

MODELS = {}


def model(build):
    MODELS[build.__name__] = build
    return build


def batched(name, size, batch):
    net, _, _ = image_model(name, size)
    return net, [{"image": torch.randn(batch, 3, size, size)}], {"image": {0: "batch"}}


def last_hidden(net):
    return Call(net, lambda m, x: m(x).last_hidden_state)


@model
def densenet121():
    return image_model("densenet121", 192)


@model
def inception_v3():
    return image_model("inception_v3", 299)


@model
def mobilenetv3():
    return batched("mobilenetv3_large_100", 200, batch=3)


@model
def swin_tiny():
    return image_model("swin_tiny_patch4_window7_224")


class UNet(nn.Module):
    def __init__(self, widths=(24, 48, 96, 192)):
        super().__init__()

        def block(source, width):
            layers = [(nn.Conv2d(n, width, 3, padding=1), nn.BatchNorm2d(width), nn.ReLU()) for n in (source, width)]
            return nn.Sequential(*layers[0], *layers[1])

        self.down = nn.ModuleList(map(block, (3, *widths), widths))
        self.up = nn.ModuleList(nn.ConvTranspose2d(2 * width, width, 2, 2) for width in widths[-2::-1])
        self.merge = nn.ModuleList(block(2 * width, width) for width in widths[-2::-1])
        self.head = nn.Conv2d(widths[0], 5, 1)

    def forward(self, x):
        skips = []
        for down in self.down:
            x = down(nn.functional.max_pool2d(x, 2) if skips else x)
            skips.append(x)
        for up, merge, skip in zip(self.up, self.merge, skips[-2::-1]):
            x = merge(torch.cat([up(x), skip], 1))
        return self.head(x)


@model
def unet():
    net = with_statistics(UNet(), 64)
    return net, [{"image": torch.randn(1, 3, 136, 200)}], {"image": {2: "height", 3: "width"}}


@model
def whisper_encoder():
    """The tiny one, on ten seconds of sound."""
    config = transformers.WhisperConfig(max_source_positions=500, attn_implementation="eager")
    return last_hidden(transformers.WhisperModel(config).encoder), [{"mel": torch.randn(1, 80, 1000)}], {}


@model
def quartznet():
    """Speech recognition by separable convolutions over time, with long kernels."""

    def layer(source, width, kernel, stride=1):
        across_time = nn.Conv1d(source, source, kernel, stride, kernel // 2, groups=source, bias=False)
        return [across_time, nn.Conv1d(source, width, 1), nn.BatchNorm1d(width), nn.ReLU()]

    def block(width, kernel):
        layers = nn.Sequential(*(each for _ in range(3) for each in layer(width, width, kernel)))
        return Call(layers, lambda m, x: x + m(x))

    stages = [*layer(64, 256, 33, 2), block(256, 33), block(256, 39), *layer(256, 512, 51), block(512, 63)]
    net = nn.Sequential(*stages, nn.Conv1d(512, 1024, 1), nn.ReLU(), nn.Conv1d(1024, 29, 1), nn.LogSoftmax(1))
    return net, [{"mel": torch.randn(1, 64, 731)}], {"mel": {2: "frames"}}


@model
def t5_encoder():
    return encoder(transformers.T5EncoderModel(transformers.T5Config(attn_implementation="eager")), [(3, 77)])


@model
def llama_prefill():
    """A prompt through a small decoder with grouped queries and rotary positions."""
    sizes = {"hidden_size": 576, "intermediate_size": 1536, "num_attention_heads": 9, "num_key_value_heads": 3}
    config = transformers.LlamaConfig(num_hidden_layers=8, use_cache=False, attn_implementation="eager", **sizes)
    return encoder(transformers.LlamaModel(config), [(1, 93)])


@model
def crnn():
    """Reads a line of text, with convolutions and then two bidirectional LSTM layers."""
    layers = []
    for source, width, pool in ((1, 32, 2), (32, 64, 2), (64, 128, (2, 1)), (128, 128, (4, 1))):
        layers += [nn.Conv2d(source, width, 3, padding=1), nn.ReLU(), nn.MaxPool2d(pool)]
    recurrent = Call(nn.LSTM(128, 192, 2, bidirectional=True), lambda m, x: m(x.flatten(2).permute(2, 0, 1))[0])
    net = nn.Sequential(*layers, recurrent, nn.Linear(384, 97))
    return net, [{"line": torch.randn(3, 1, 32, 212)}], {"line": {0: "batch", 3: "width"}}


if __name__ == "__main__":
    main(MODELS)
