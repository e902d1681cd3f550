#!/usr/bin/env python3
"""Download or export trained models, as their publishers and exporters write them, with real inputs.

usage: real_models.py OUT_DIR NAME ...
models/sources.py sets up the exporters, and runs this. The layout is that of zoo.py.
"""

import json
import runpy
import shutil
import sys
import tempfile
from functools import cache
from pathlib import Path
from unittest import mock

import numpy as np
import onnx
import onnxruntime
from huggingface_hub import hf_hub_download

sys.path.insert(0, str(Path(__file__).parent))  # an isolated interpreter leaves it out

from models.decoding import Decoder
from models.feeds import write_feeds

MODELS = {}
MINILM = "Xenova/all-MiniLM-L6-v2"
SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
KOKORO = "onnx-community/Kokoro-82M-v1.0-ONNX"
QUESTION = "When does the last ferry leave the island?"
PASSAGES = [
    "The last ferry leaves the island at half past nine, except in winter, when the harbour closes at dusk.",
    "Our bakery opens early, and the rye bread is usually gone by noon.",
    "I waited two hours for a table and the soup was cold, so I will not be coming back.",
    "A compiler that knows the whole graph can keep each tile in cache while it runs one layer after another.",
]
# "The last ferry leaves the island at half past nine."
PHONEMES = "ðə lˈæst fˈɛɹi lˈiːvz ðɪ ˈaɪlənd æt hˈæf pˈæst nˈaɪn."  # noqa: RUF001


def model(build):
    """Register a builder, which writes the model to the path that it is given, and returns its feeds."""
    MODELS[build.__name__] = build
    return build


@cache
def exported(repository, task):
    """The folder that Optimum writes."""
    from optimum.exporters.onnx import main_export

    folder = Path(SCRATCH.name, task + repository.replace("/", "-"))
    main_export(repository, folder, task=task, do_validation=False)
    return folder


def tokens(repository, *texts):
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(repository)
    return dict(tokenizer(*texts, padding=len(texts[0]) > 1, return_tensors="np"))


def sentence_feeds():
    return [tokens("sentence-transformers/all-MiniLM-L6-v2", texts) for texts in ([QUESTION], PASSAGES * 4)]


@model
def hub_minilm(path):
    shutil.copy(hf_hub_download(MINILM, "onnx/model.onnx"), path)
    return sentence_feeds()


@model
def hub_minilm_int8(path):
    shutil.copy(hf_hub_download(MINILM, "onnx/model_quantized.onnx"), path)
    return sentence_feeds()


@model
def hub_minilm_f16(path):
    from onnxruntime.transformers.onnx_model import OnnxModel

    halved = OnnxModel(onnx.load(hf_hub_download(MINILM, "onnx/model.onnx")))
    halved.convert_float_to_float16(use_symbolic_shape_infer=False, keep_io_types=True)
    halved.save_model_to_file(str(path))
    return sentence_feeds()


@model
def hub_minilm_fused(path):
    """In ONNX Runtime's own operators."""
    from onnxruntime.transformers.optimizer import optimize_model

    source = hf_hub_download(MINILM, "onnx/model.onnx")
    optimize_model(source, num_heads=12, hidden_size=384, opt_level=0).save_model_to_file(str(path))
    return sentence_feeds()


def text_task(path, repository, task, *texts):
    shutil.copy(exported(repository, task) / "model.onnx", path)
    return [tokens(repository, *texts)]


@model
def sentiment(path):
    return text_task(
        path, "distilbert/distilbert-base-uncased-finetuned-sst-2-english", "text-classification", PASSAGES
    )


@model
def answering(path):
    repository = "distilbert/distilbert-base-cased-distilled-squad"
    return text_task(path, repository, "question-answering", [QUESTION], [" ".join(PASSAGES)])


@model
def reranker(path):
    return text_task(path, "cross-encoder/ms-marco-MiniLM-L6-v2", "text-classification", [QUESTION] * 4, PASSAGES)


def decoding_feeds(path, start):
    """The first step, and one with a cache."""
    decoder = Decoder(onnxruntime.InferenceSession(path), start)
    first = decoder.feed
    for _ in range(8):
        decoder.step()
    return [first, decoder.feed]


@model
def distilgpt2(path):
    shutil.copy(exported("distilbert/distilgpt2", "text-generation-with-past") / "model.onnx", path)
    # After a full stop, it writes nothing but line breaks.
    return decoding_feeds(path, tokens("distilbert/distilgpt2", [PASSAGES[0].replace(".", ",")]))


@model
def smollm2(path):
    shutil.copy(exported(SMOLLM, "text-generation-with-past") / "model.onnx", path)
    return decoding_feeds(path, tokens(SMOLLM, [PASSAGES[0]]))


@model
def smollm2_4bit(path):
    """From the builder that publishers use, with grouped-query attention and external data."""
    options = ["-m", SMOLLM, "-p", "int4", "-e", "cpu", "-o", str(path.parent), "-c", SCRATCH.name]
    with mock.patch("sys.argv", ["builder", *options, "--extra_options", "hf_token=false"]):
        runpy.run_module("onnxruntime_genai.models.builder", run_name="__main__")
    return decoding_feeds(path, tokens(SMOLLM, [PASSAGES[0]]))


def t5_part(path, part):
    folder = exported("google-t5/t5-small", "text2text-generation-with-past")
    shutil.copy(folder / part, path)
    return folder, tokens("google-t5/t5-small", [f"translate English to German: {PASSAGES[0]}"])


def encoded(folder, feed):
    return onnxruntime.InferenceSession(folder / "encoder_model.onnx").run(None, feed)[0]


@model
def t5_small_encoder(path):
    return [t5_part(path, "encoder_model.onnx")[1]]


@model
def t5_small_decoder(path):
    folder, feed = t5_part(path, "decoder_model_merged.onnx")
    context = {"encoder_hidden_states": encoded(folder, feed), "encoder_attention_mask": feed["attention_mask"]}
    return decoding_feeds(path, {"input_ids": np.array([[0]]), **context})


def piper_voice():
    """Without its noise, so that two engines can agree."""
    name = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    ids = json.loads(Path(hf_hub_download("rhasspy/piper-voices", f"{name}.json")).read_text())["phoneme_id_map"]
    spoken = [each for symbol in f"^{PHONEMES}" for each in ids[symbol] + ids["_"]] + ids["$"]
    feed = {"input": np.array([spoken]), "input_lengths": np.array([len(spoken)]), "scales": np.float32([0, 1, 0])}
    return hf_hub_download("rhasspy/piper-voices", name), feed


@model
def piper(path):
    voice, feed = piper_voice()
    shutil.copy(voice, path)
    return [feed]


@model
def kokoro(path):
    """The style is a seeded vector of about the size of a voice's."""
    shutil.copy(hf_hub_download(KOKORO, "onnx/model.onnx"), path)
    ids = json.loads(Path(hf_hub_download(KOKORO, "tokenizer.json")).read_text())["model"]["vocab"]
    style = np.random.default_rng(0).normal(0, 0.1, (1, 256)).astype(np.float32)
    return [{"input_ids": np.array([[0, *map(ids.get, PHONEMES), 0]]), "style": style, "speed": np.float32([1])}]


def whisper_part(path, part):
    """It listens to Piper."""
    from scipy.signal import resample_poly
    from transformers import WhisperFeatureExtractor

    folder = exported("openai/whisper-tiny", "automatic-speech-recognition-with-past")
    shutil.copy(folder / part, path)
    voice, feed = piper_voice()
    speech = resample_poly(onnxruntime.InferenceSession(voice).run(None, feed)[0].ravel(), 16000, 22050)
    return folder, dict(WhisperFeatureExtractor()(speech, sampling_rate=16000, return_tensors="np"))


@model
def whisper_tiny_encoder(path):
    return [whisper_part(path, "encoder_model.onnx")[1]]


@model
def whisper_tiny_decoder(path):
    folder, feed = whisper_part(path, "decoder_model_merged.onnx")
    start = np.array([[50258, 50259, 50359, 50363]])  # transcribe English, without time stamps
    return decoding_feeds(path, {"input_ids": start, "encoder_hidden_states": encoded(folder, feed)})


def photograph(repository, **options):
    from sklearn.datasets import load_sample_image
    from transformers import AutoImageProcessor

    prepare = AutoImageProcessor.from_pretrained(repository, **options)
    return dict(prepare(load_sample_image("china.jpg"), return_tensors="np"))


@model
def vit_base(path):
    """Through PyTorch's newer exporter."""
    import torch
    from transformers import AutoModelForImageClassification

    repository = "google/vit-base-patch16-224"
    feed = photograph(repository)
    net = AutoModelForImageClassification.from_pretrained(repository).eval()
    torch.onnx.export(net, (torch.from_numpy(feed["pixel_values"]),), path, dynamo=True)
    return [feed]


@model
def detr(path):
    shutil.copy(exported("facebook/detr-resnet-50", "object-detection") / "model.onnx", path)
    return [photograph("facebook/detr-resnet-50", size={"shortest_edge": 427, "longest_edge": 640})]


def digits():
    from sklearn.datasets import load_digits

    images, labels = load_digits(return_X_y=True)
    return images.astype(np.float32), labels


def boosted_trees(path, classifier, converter):
    from onnxmltools.convert.common.data_types import FloatTensorType

    images, labels = digits()
    onnx.save(converter(classifier.fit(images, labels), initial_types=[("x", FloatTensorType([None, 64]))]), path)
    return [{"x": images[:1]}, {"x": images[:500]}]


@model
def lightgbm_digits(path):
    from lightgbm import LGBMClassifier
    from onnxmltools import convert_lightgbm

    return boosted_trees(path, LGBMClassifier(n_estimators=50, n_jobs=1, verbose=-1), convert_lightgbm)


@model
def xgboost_digits(path):
    from onnxmltools import convert_xgboost
    from xgboost import XGBClassifier

    return boosted_trees(path, XGBClassifier(n_estimators=50, n_jobs=1), convert_xgboost)


@model
def sklearn_pipeline(path):
    """Measurements of wines, the first of them as words, through a random forest."""
    import pandas
    from skl2onnx import to_onnx
    from sklearn import compose, datasets, ensemble, pipeline, preprocessing

    wines, cultivars = datasets.load_wine(return_X_y=True, as_frame=True)
    table = wines.iloc[:, :6].astype(np.float32)
    table["alcohol"] = pandas.qcut(table["alcohol"], 3, ["light", "medium", "strong"]).astype(object)
    columns = compose.make_column_transformer(
        (preprocessing.OneHotEncoder(sparse_output=False), ["alcohol"]),
        (preprocessing.StandardScaler(), list(table.columns[1:])),
    )
    steps = pipeline.make_pipeline(columns, ensemble.RandomForestClassifier(random_state=0)).fit(table, cultivars)
    onnx.save(to_onnx(steps, table[:1]), path)
    return [{name: table[[name]][:rows].to_numpy() for name in table} for rows in (1, len(table))]


if __name__ == "__main__":
    SCRATCH = tempfile.TemporaryDirectory(dir=sys.argv[1])
    for name in sys.argv[2:]:
        target = Path(sys.argv[1], name, "model.onnx")
        target.parent.mkdir()
        feeds = MODELS[name](target)
        graph = onnx.load(target, load_external_data=False).graph
        write_feeds(target.parent, [{port.name: feed[port.name] for port in graph.input} for feed in feeds])
