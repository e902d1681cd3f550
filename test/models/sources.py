"""Gets the real models: downloads the sentence encoder, and exports the zoo."""

import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from tokenizers import Padding, Tokenizer, Truncation

from support.graphs import read_data_sets
from support.paths import CACHE, ROOT

ENCODER = "Xenova/all-MiniLM-L6-v2"

CORE_MODELS = ("mlp", "lenet", "resnet18", "resnet50", "mobilenetv2", "minilm", "bert_base")
ZOO_MODELS = (
    *CORE_MODELS,
    *("lstm", "efficientnet_b0", "convnext_tiny", "vit_small", "gpt2_decode", "minilm_int8", "resnet50_int8"),
)
HELD_OUT_MODELS = (
    *("densenet121", "inception_v3", "mobilenetv3", "swin_tiny", "unet"),
    *("whisper_encoder", "quartznet", "t5_encoder", "llama_prefill", "crnn"),
)
REAL_MODELS = (
    *("hub_minilm", "hub_minilm_int8", "hub_minilm_f16", "hub_minilm_fused", "sentiment", "answering", "reranker"),
    *("distilgpt2", "smollm2", "smollm2_4bit", "t5_small_encoder", "t5_small_decoder"),
    *("whisper_tiny_encoder", "whisper_tiny_decoder", "vit_base", "detr", "piper", "kokoro"),
    *("lightgbm_digits", "xgboost_digits", "sklearn_pipeline"),
)
# The limit on the relative L2 error against ONNX Runtime.
TOLERANCE = 5e-4
# Rounding to 8 bits amplifies differences: ONNX Runtime differs from itself by 0.07 with its optimizer off. The
# activations of 4-bit products are rounded so too.
QUANTIZED_TOLERANCE = 0.15
# ONNX Runtime keeps f32 between most operators of an f16 model.
HALF_TOLERANCE = 5e-3
# Kokoro takes the phase of frequencies that hold only rounding error, and ONNX Runtime differs from itself by 0.3.
# test_real.py compares what comes before and after that.
CHAOTIC_MODELS = ("kokoro",)

CONDA_PACKAGES = [
    "python=3.11",
    "pytorch-cpu=2.13",
    "torchvision=*=cpu*",
    "timm",
    "transformers=5.17",
    "onnx=1.22",
    "onnxruntime=*=*cpu*",
]
PIP_PACKAGES = ["torch==2.13.*", "torchvision", "timm", "transformers==5.17.*", "onnx==1.22.*", "onnxruntime"]
# On top of those. Optimum brings an older transformers.
CONVERTERS = [
    *("optimum-onnx==0.1.0", "onnxscript", "onnxruntime-genai==0.11.*"),
    *("skl2onnx", "onnxmltools", "lightgbm", "xgboost-cpu", "pandas"),
]


def tolerance_of(name):
    if name in CHAOTIC_MODELS:
        return np.inf
    by_suffix = {"int8": QUANTIZED_TOLERANCE, "4bit": QUANTIZED_TOLERANCE, "f16": HALF_TOLERANCE}
    return by_suffix.get(name.rpartition("_")[2], TOLERANCE)


@cache
def encoder_path():
    return hf_hub_download(ENCODER, "onnx/model.onnx")


def tokenize(sentences):
    """The encoder's feed, padded to the longest sentence."""
    tokenizer = Tokenizer.from_file(hf_hub_download(ENCODER, "tokenizer.json"))
    tokenizer.padding, tokenizer.truncation = Padding(), Truncation(max_length=512)
    encodings = tokenizer.compile().encode_batch(list(sentences))
    fields = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
    return {name: np.array([getattr(one, field) for one in encodings], np.int64) for name, field in fields.items()}


def embeddings(hidden, feed):
    """Each sentence's mean token, at unit length."""
    sums = (hidden * feed["attention_mask"][..., None]).sum(axis=1)
    return sums / np.linalg.norm(sums, axis=1, keepdims=True)


def exporter_python():
    """PyTorch is large and only exports, so it has an environment of its own. Conda's build leaves out CUDA."""
    folder = CACHE / "zoo-env"
    python = folder / "bin/python"
    if python.exists() and subprocess.run([python, "-c", "import timm, transformers, onnxruntime"]).returncode == 0:
        return python
    if shutil.which("micromamba"):
        subprocess.run(["micromamba", "create", "-qy", "-p", folder, "-c", "conda-forge", *CONDA_PACKAGES], check=True)
    else:
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *PIP_PACKAGES], check=True)
    return python


def converter_python():
    folder = CACHE / "converter-env"
    python = folder / "bin/python"
    if not (folder / "complete").exists():
        subprocess.run([exporter_python(), "-m", "venv", "--system-site-packages", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *CONVERTERS], check=True)
        (folder / "complete").touch()
    return python


def zoo_model(name):
    """The path of a zoo, held-out or real model, which is exported on first use, and its feeds."""
    folder = CACHE / "zoo" / name
    if not folder.exists():
        print(f"exporting {name}", file=sys.stderr, flush=True)
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            script = "real_models" if name in REAL_MODELS else "held_out" if name in HELD_OUT_MODELS else "zoo"
            python = converter_python() if name in REAL_MODELS else exporter_python()
            command = [python, "-I", "-W", "ignore", ROOT / f"test/{script}.py", scratch, name]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            Path(scratch, name).rename(folder)
    path = folder / "model.onnx"
    return path, [feed for feed, _ in read_data_sets(onnx.load(path), folder)]
