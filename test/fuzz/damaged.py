"""Damages ONNX's node cases, in their bytes or in their fields. Each must be refused with a clear error, or compile and
then run to a result or an error, within a limit on time and memory."""

import argparse
import os
import random
import resource
import tempfile
from collections import Counter, defaultdict
from functools import cache, partial
from pathlib import Path

import onnx

import onnxrule
from conformance.cases import cases_of, data_sets_of
from conformance.workers import run_all

MEMORY_BYTES = 6 << 30
RUN_SECONDS = 1
INTEGERS = (
    0,
    0,
    1,
    -1,
    -2,
    2,
    3,
    7,
    64,
    1000,
    2**16,
    2**31 - 1,
    -(2**31),
    2**32,
    2**40,
    2**47,
    2**62,
    2**63 - 1,
    -(2**63),
)
FLOATS = (0.0, -1.0, 1e-30, 0.5, 1e9, 1e30, float("inf"), float("-inf"), float("nan"))
VERDICTS = ("ran", "refused", "failed to run", "unclear", "crashed", "hung")


@cache
def cases_by_operator():
    found = defaultdict(list)
    for case in cases_of("node"):
        nodes = case.model().graph.node
        found[nodes[0].op_type if len(nodes) == 1 else len(nodes) % 20].append(case)
    return list(found.values())


def damage_bytes(data, chance):
    data, place = bytearray(data), chance.randrange(len(data))
    match chance.randrange(5):
        case 0:
            del data[place:]
        case 1:
            del data[place : place + chance.randint(1, 8)]
        case 2:
            data[place:place] = chance.randbytes(chance.randint(1, 8))
        case _:
            data[place] ^= 1 << chance.randrange(8)
    return bytes(data)


def fields_of(message):
    for field, value in message.ListFields():
        yield message, field
        if field.type == field.TYPE_MESSAGE:
            for item in value if field.is_repeated else [value]:
                yield from fields_of(item)


def damage_field(model, chance):
    """Most of the damage goes to numbers, since other damage seldom gets past the importer."""
    fields = list(fields_of(model))
    weights = [
        10 if field.name in ("i", "ints", "f", "floats", "dim_value", "int64_data") else 1 for _, field in fields
    ]
    [(message, field)] = chance.choices(fields, weights)
    value = getattr(message, field.name)
    names = [name for node in model.graph.node for name in (node.op_type, *node.input, *node.output)]
    choices = {
        field.TYPE_STRING: ["", *names],
        field.TYPE_BYTES: [b"", b"\0\xff", b"constant", b"i,i->i"],
        field.TYPE_FLOAT: FLOATS,
        field.TYPE_INT64: INTEGERS,
        field.TYPE_INT32: range(30),
        field.TYPE_ENUM: field.enum_type and list(field.enum_type.values_by_number),
    }.get(field.type)
    if not field.is_repeated:
        if choices and chance.random() < 0.9:
            setattr(message, field.name, chance.choice(choices))
        else:
            message.ClearField(field.name)
    elif choices and chance.random() < 0.7:
        value[chance.randrange(len(value))] = chance.choice(choices)
    elif chance.random() < 0.5:
        del value[chance.randrange(len(value))]
    else:
        value.append(chance.choice(value))


def damaged_case(seed):
    """The bytes of a model, and a feed."""
    chance = random.Random(seed)
    case = chance.choice(chance.choice(cases_by_operator()))
    model = case.model()
    feed = data_sets_of(case, model)[0][0]
    # Sizes and axes are damaged too, as constants or as inputs.
    for port in list(model.graph.input):
        array = feed[port.name]
        if getattr(array, "dtype", None) == "int64" and 0 < array.size <= 8:
            array = feed[port.name] = array.copy()
            if chance.random() < 0.4:
                array.flat[chance.randrange(array.size)] = chance.choice(INTEGERS)
            if chance.random() < 0.5:
                model.graph.input.remove(port)
                values = feed.pop(port.name).flat
                model.graph.initializer.append(
                    onnx.helper.make_tensor(port.name, onnx.TensorProto.INT64, array.shape, values)
                )
    if chance.random() < 0.3:
        return damage_bytes(model.SerializeToString(), chance), feed
    for _ in range(chance.randint(1, 2)):
        damage_field(model, chance)
    return model.SerializeToString(), feed


def outcome_of(data, feed):
    try:
        session = onnxrule.InferenceSession(data)
    except onnxrule.InternalError as error:
        return "crashed", str(error)
    except onnxrule.CompileError as error:
        is_clear = str(error).startswith("error: ") and "out of memory" not in str(error)
        return "refused" if is_clear else "unclear", str(error)
    try:
        session.run(None, feed, onnxrule.RunOptions(timeout=RUN_SECONDS))
    except (onnxrule.InvalidArgument, onnxrule.RunError) as error:
        return "failed to run", str(error)
    return "ran", ""


def judge(seed, folder):
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    data, feed = damaged_case(seed)
    # Written first, since this process may not come back.
    (path := folder / f"{seed}.onnx").write_bytes(data)
    verdict, reason = outcome_of(data, feed)
    if verdict in VERDICTS[:3]:
        path.unlink()
    return verdict, reason


def main(arguments):
    parser = argparse.ArgumentParser("./dev fuzz damaged", description=__doc__)
    add = parser.add_argument
    add("--seed", type=int, default=0, help="the first one")
    add("--count", type=int, default=5000)
    add("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    add("--deadline", type=float, default=30, help="seconds for each model")
    add("--save", type=Path, metavar="FOLDER", help="keep each model that fails")
    options, counts = parser.parse_args(arguments), Counter()
    cases_by_operator()  # once for all workers
    seeds = range(options.seed, options.seed + options.count)
    with tempfile.TemporaryDirectory() as scratch:
        (folder := options.save or Path(scratch)).mkdir(parents=True, exist_ok=True)
        for seed, (verdict, reason) in run_all(partial(judge, folder=folder), seeds, options.jobs, options.deadline):
            counts[verdict] += 1
            if verdict not in VERDICTS[:3]:
                print(f"{seed}: {verdict}: {reason}", flush=True)
    print(", ".join(f"{counts[verdict]} {verdict}" for verdict in VERDICTS))
    return any(counts[verdict] for verdict in VERDICTS[3:])
