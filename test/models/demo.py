"""Compiles a trained sentence encoder, searches with it, and checks and times it against ONNX Runtime."""

import os
import sys
import time

import onnxruntime

import onnxrule
from bench.timing import median_times
from models.sources import ENCODER, TOLERANCE, embeddings, encoder_path, tokenize
from support.compare import relative_error
from support.peer import peer_session

QUESTION = "How can I make my neural network run faster?"
SENTENCES = (
    "Compiling a model ahead of time speeds up its inference.",
    "She runs along the river every morning, a little quicker each week.",
    "The office network was down for most of Tuesday.",
    "Let the dough rise overnight, then bake it in a very hot oven until the crust is dark.",
    "A heron stood in the shallows.",
)


def main():
    threads = min(4, len(os.sched_getaffinity(0)))
    path = encoder_path()
    start = time.perf_counter()
    ours = onnxrule.InferenceSession(path, threads=threads)
    print(f"Compiled {ENCODER} in {time.perf_counter() - start:.1f} s, for any batch size and sentence length.\n")
    theirs = peer_session(path, optimize=True, threads=threads)

    feeds = tokenize([QUESTION]), tokenize(SENTENCES)
    question, sentences = (embeddings(ours.run(None, feed)[0], feed) for feed in feeds)
    print(f'Similarity to "{QUESTION}"')
    for score, sentence in sorted(zip(sentences @ question[0], SENTENCES), reverse=True):
        print(f"  {score:5.2f}  {sentence}")

    print(f"\nBeside ONNX Runtime {onnxruntime.__version__}, on {threads} threads:")
    errors = [relative_error(ours.run(None, feed), theirs.run(None, feed)) for feed in feeds]
    for feed, error in zip(feeds, errors):
        our_time, their_time = median_times([ours, theirs], feed, seconds=2)
        batch, length = feed["input_ids"].shape
        print(
            f"  {batch} x {length} tokens: onnxrule {our_time * 1e3:.2f} ms, ONNX Runtime {their_time * 1e3:.2f} ms"
            f" ({their_time / our_time:.2f}x the speed), relative error {error:.1e}"
        )
    if not all(error < TOLERANCE for error in errors):
        sys.exit(f"The results differ by more than {TOLERANCE}.")
    print("The results match.")


if __name__ == "__main__":
    main()
