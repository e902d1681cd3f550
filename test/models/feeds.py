"""Writes inputs, and what they should give, as ONNX's test data."""

import onnx


def write_feeds(folder, feeds, results=()):
    for index, feed in enumerate(feeds):
        data = folder / f"test_data_set_{index}"
        data.mkdir(parents=True, exist_ok=True)
        for position, (key, value) in enumerate(feed.items()):
            onnx.save_tensor(onnx.numpy_helper.from_array(value, key), data / f"input_{position}.pb")
        for position, value in enumerate(results[index] if results else ()):
            onnx.save_tensor(onnx.numpy_helper.from_array(value), data / f"output_{position}.pb")
