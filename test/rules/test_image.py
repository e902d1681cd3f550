"""ImageDecoder against Pillow."""

import io
import struct

import numpy as np
import pytest
from PIL import Image

import onnxrule
from support.command import parse_model
from support.differential import integers, rng

FILES = [
    *[("BMP", mode, {}) for mode in ["1", "L", "P", "RGB", "RGBA"]],
    *[("PPM", mode, {}) for mode in ["1", "L", "RGB"]],
    *[("PNG", mode, {}) for mode in ["1", "L", "LA", "P", "RGB", "RGBA"]],
    *[("JPEG", mode, {}) for mode in ["L", "RGB", "CMYK"]],
    ("JPEG", "RGB", {"progressive": True}),
    *[("TIFF", mode, {}) for mode in ["1", "L", "P", "RGB", "RGBA"]],
    *[("TIFF", "RGB", {"compression": name}) for name in ["tiff_lzw", "tiff_adobe_deflate", "packbits"]],
    *[("WEBP", "RGB", {"lossless": lossless}) for lossless in [False, True]],
    *[("JPEG2000", mode, {}) for mode in ["L", "RGB", "RGBA"]],
    ("JPEG2000", "RGB", {"no_jp2": True}),
]


@pytest.fixture(scope="module")
def decode():
    model = parse_model("decode (uint8[n] bytes) => (uint8[h, w, 3] image) { image = ImageDecoder(bytes) }")
    session = onnxrule.InferenceSession(model.SerializeToString())
    return lambda data: session.run(None, {"bytes": np.frombuffer(data, np.uint8)})[0]


def encode(kind, mode, options):
    stream = io.BytesIO()
    pixels = integers(0, 256, 19, 13, 4 if "A" in mode else 3, dtype=np.uint8)
    Image.fromarray(pixels).convert(mode).save(stream, kind, **options)
    return stream.getvalue()


def by_pillow(data):
    return np.asarray(Image.open(io.BytesIO(data)).convert("RGB"))


@pytest.mark.parametrize(("kind", "mode", "options"), FILES)
def test_formats(decode, kind, mode, options):
    data = encode(kind, mode, options)
    np.testing.assert_array_equal(decode(data), by_pillow(data))


def bmp(width, height, depth, compression, table, pixels):
    header = struct.pack("<IiiHHI12xII", 40, width, height, 1, depth, compression, len(table) // 4 * (depth <= 8), 0)
    return b"BM" + struct.pack("<8xI", 54 + len(table)) + header + table + pixels


@pytest.mark.parametrize(
    "data",
    [
        b"P1\n# a comment\n3 2\n010\n1 1 0",
        b"P2 2 1 15 0 7\n",
        b"P3\r\n1 1\r\n65535\r\n0 32896 65535\r\n",
        bmp(2, -1, 16, 3, struct.pack("<3I", 0xF800, 0x7E0, 0x1F), struct.pack("<2H", 0xF81F, 0x7E0)),
        bmp(4, 2, 8, 1, bytes(range(12)), bytes([4, 1, 0, 0, 0, 3, 2, 0, 1, 0, 1, 2, 0, 1])),
        bmp(4, 2, 4, 2, bytes(range(12)), bytes([4, 0x12, 0, 0, 0, 4, 0x20, 0x11, 0, 1])),
    ],
    ids=["pbm", "pgm", "ppm", "bit-fields", "runs-8", "runs-4"],
)
def test_variants_that_pillow_only_reads(decode, data):
    np.testing.assert_array_equal(decode(data), by_pillow(data))


def test_what_is_no_image_gives_an_empty_one(decode, capfd):
    for data in [b"", b"P", b"<html>", b"P6 100000 100000 255 ", *(encode(*file)[:90] for file in FILES[1:5])]:
        assert decode(data).shape == (0, 0, 3)
    for kind in ["PNG", "JPEG", "TIFF", "WEBP", "JPEG2000", "PPM"]:
        data = encode(kind, "RGB", {})
        assert decode(data[: len(data) * 3 // 4]).shape == (0, 0, 3), kind
    assert capfd.readouterr() == ("", "")


def test_damaged_files_give_some_image(decode):
    for file in FILES:
        for _ in range(10):
            data = bytearray(encode(*file))
            data[rng.integers(len(data))] ^= 1 << rng.integers(8)
            assert decode(data).shape[2] == 3
