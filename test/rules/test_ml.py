"""The operators of ai.onnx.ml."""

import subprocess
from functools import partial

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from support.differential import build, check, check_fails, integers, normal, rng, uniform
from support.expressions import Container, call

FEATURES = 5
TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"]
BRANCHES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
WORDS = np.array([["b", "", "é"], ["zz", "a", "b"]], object)
MODES = ("static", "unknown")

ml = partial(call, domain="ai.onnx.ml")


def floats(count):
    return normal(count).tolist()


def samples(count=37):
    """Few distinct values, so that they often equal a split, and some NaNs."""
    return rng.choice(np.float32([-1, 0, 1, 2, np.nan]), (count, FEATURES))


def dictionary(items, key_type):
    value_type = helper.make_tensor_type_proto(TensorProto.FLOAT, [])
    return Container(items, helper.make_map_type_proto(key_type, value_type))


def test_features():
    x, counts = normal(3, FEATURES), integers(-2, 3, 3, FEATURES)
    check(
        [ml("ArrayFeatureExtractor", data, np.array([2, 0])) for data in (x, x[0], normal(2, 2, 3), WORDS)],
        ml("Binarizer", x, threshold=0.25),
        [ml("Scaler", data, offset=floats(n), scale=floats(n)) for data in (x, counts) for n in (1, FEATURES)],
        ml("Imputer", samples(), imputed_value_floats=floats(FEATURES), replaced_value_float=np.nan),
        ml("Imputer", counts, imputed_value_int64s=[7], replaced_value_int64=-1),
        [
            ml("Normalizer", data, norm=norm)
            for data in (x, x[0], counts * [[0], [1], [1]])
            for norm in ("MAX", "L1", "L2")
        ],
        ml("FeatureVectorizer", x, x, inputdimensions=[3, 7]),
    )


def test_encoders():
    numbers, names = integers(-3, 60, 2, 19), ["a", "b", "é"]
    many = rng.permutation(50)[:33].tolist()
    check(
        ml("LabelEncoder", WORDS, keys_strings=names, values_floats=floats(3), default_float=9.0),
        ml("LabelEncoder", numbers, keys_int64s=many, values_strings=[str(key) for key in many]),
        ml("LabelEncoder", samples(), keys_floats=[-0.0, np.nan, 2.0], values_int64s=[1, 2, 3]),
        ml(
            "LabelEncoder",
            numbers,
            keys_tensor=np.array(many),
            values_tensor=normal(33, dtype=np.float64),
            default_tensor=np.array([0.5]),
        ),
        ml("CategoryMapper", WORDS, cats_strings=names, cats_int64s=[4, 5, 6]),
        ml("CategoryMapper", numbers, cats_strings=names, cats_int64s=[4, 5, 6], default_string="?"),
        [ml("OneHotEncoder", WORDS, cats_strings=names), ml("OneHotEncoder", numbers, cats_int64s=many)],
        ml("OneHotEncoder", np.float32([1, 7]), cats_int64s=[0, 1]),
    )
    check([ml("LabelEncoder", data, classes_strings=names) for data in (WORDS, numbers)], ml_opset=1, modes=["static"])


def test_maps():
    by_number = dictionary({4: 0.5, 0: -2.0, 2: 7.0}, TensorProto.INT64)
    check(
        ml("DictVectorizer", by_number, int64_vocabulary=[2, 9, 4]),
        ml("DictVectorizer", dictionary({"b": 1.0, "c": 2.0}, TensorProto.STRING), string_vocabulary=["a", "b"]),
        [ml("CastMap", by_number, cast_to=to) for to in ("TO_FLOAT", "TO_INT64")],
        ml("CastMap", by_number, map_form="SPARSE", max_map=6),
        ml("ZipMap", normal(3, 2), classlabels_strings=["b", "a"]),
        ml("ZipMap", normal(2), classlabels_int64s=[7, 3]),
        modes=MODES,
    )


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_linear_models(transform):
    x = normal(21, FEATURES)

    def model(name, rows, **more):
        return ml(
            name, x, coefficients=floats(rows * FEATURES), intercepts=floats(rows), post_transform=transform, **more
        )

    check(
        model("LinearRegressor", 3, targets=3),
        model("LinearClassifier", 3, classlabels_strings=["a", "b", "c"], outputs=2),
        model("LinearClassifier", 2, classlabels_ints=[5, 3], outputs=2),
        model("LinearClassifier", 1, classlabels_ints=[5, 3], outputs=2)[0],
        modes=MODES,
    )


@pytest.mark.parametrize("kernel", ["LINEAR", "POLY", "RBF", "SIGMOID"])
def test_support_vectors(kernel):
    x = normal(21, FEATURES)
    shared = {"kernel_type": kernel, "kernel_params": [0.2, 0.5, 3.0], "support_vectors": floats(9 * FEATURES)}

    def classifier(counts, calibrated):
        duels = len(counts) * (len(counts) - 1) // 2
        odds = {"prob_a": uniform(-2, -1, duels).tolist(), "prob_b": floats(duels)} if calibrated else {}
        weights = {"coefficients": floats(9 * (len(counts) - 1)), "rho": floats(duels), **shared, **odds}
        return ml(
            "SVMClassifier", x, vectors_per_class=counts, classlabels_ints=range(len(counts)), outputs=2, **weights
        )

    check(
        [ml("SVMRegressor", x, n_supports=9, coefficients=floats(9), rho=[0.5], one_class=k, **shared) for k in (0, 1)],
        ml("SVMRegressor", x, coefficients=floats(FEATURES), rho=[0.5], kernel_params=[0.0] * 3),
        *(classifier(counts, calibrated) for counts in ([4, 5], [2, 3, 1, 3]) for calibrated in (False, True)),
        modes=["unknown" if kernel == "RBF" else "static"],
        atol=1e-4,
    )


def grow(depth):
    """A leaf is None, and a fork is a pair of trees."""
    return None if depth == 0 or rng.random() < 0.2 else (grow(depth - 1), grow(depth - 1))


def named_forest(prefix, targets, votes=1, modes=BRANCHES, weights=floats, trees=11):
    nodes = []

    def add(tree, shape, first):
        node = {"treeids": tree, "nodeids": len(nodes) - first, "modes": rng.choice(modes) if shape else "LEAF"}
        nodes.append(node)
        node["truenodeids"], node["falsenodeids"] = (add(tree, side, first) for side in shape) if shape else (0, 0)
        return node["nodeids"]

    for tree in range(trees):
        add(tree, grow(5), len(nodes))
    leaves = [node for node in nodes if node["modes"] == "LEAF" for _ in range(votes)]
    return {
        **{f"nodes_{key}": [node[key] for node in nodes] for key in nodes[0]},
        "nodes_featureids": integers(0, FEATURES, len(nodes)).tolist(),
        "nodes_values": rng.choice([0.0, 0.5, 1.0], len(nodes)).tolist(),
        "nodes_missing_value_tracks_true": integers(0, 2, len(nodes)).tolist(),
        **{f"{prefix}_{key}": [leaf[key] for leaf in leaves] for key in ("treeids", "nodeids")},
        f"{prefix}_ids": (np.arange(len(leaves)) % targets).tolist(),
        f"{prefix}_weights": weights(len(leaves)),
    }


def test_regression_forests():
    def forest(x, targets, votes, **more):
        trees = named_forest("target", targets, votes, **more.pop("trees", {}))
        return ml("TreeEnsembleRegressor", x, n_targets=targets, base_values=floats(targets), **trees, **more)

    check(
        [forest(samples(), 3, 2, aggregate_function=function) for function in ("SUM", "AVERAGE", "MIN", "MAX")],
        forest(samples(1), 1, 1, trees={"modes": ["BRANCH_LEQ"], "trees": 40}),
        forest(samples(200), 1, 1, trees={"modes": ["BRANCH_LT"], "trees": 1}),
        forest(normal(9, FEATURES, dtype=np.float64), 2, 1, post_transform="SOFTMAX"),
        ml_opset=3,
    )


def test_a_forest_of_several_parts():
    trees = named_forest("target", 3, trees=1203)
    assert len(trees["nodes_modes"]) > 2 * 4096
    forests = [
        ml("TreeEnsembleRegressor", samples(), n_targets=3, aggregate_function=function, **trees)
        for function in ("AVERAGE", "MIN")
    ]
    check(forests, ml_opset=3, modes=["unknown"], threads=2)


def test_a_forest_does_not_grow_the_code(tmp_path):
    def instructions(trees):
        forest = ml("TreeEnsembleRegressor", samples(), n_targets=1, **named_forest("target", 1, trees=trees))
        onnx.save(build([forest], 22, 3).model, tmp_path / "forest.onnx")
        command = ["onnx-compile", tmp_path / "forest.onnx", "--emit", "loops"]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.count(b"\n")

    assert instructions(400) < 1.1 * instructions(20)


def test_classification_forests():
    def forest(classes, trees, **more):
        return ml("TreeEnsembleClassifier", samples(), classlabels_int64s=range(classes), outputs=2, **trees, **more)

    check(
        *(forest(3, named_forest("class", 3, 3), post_transform=name, base_values=floats(3)) for name in TRANSFORMS),
        forest(2, named_forest("class", 1, weights=lambda n: uniform(0, 1 / 11, n).tolist())),
        *(forest(2, named_forest("class", 1), post_transform=name) for name in ("NONE", "LOGISTIC")),
        forest(2, named_forest("class", 1), post_transform="LOGISTIC", base_values=[0.7]),
        ml_opset=3,
        modes=MODES,
    )


def numbered_forest(targets):
    nodes, leaves = [], []

    def add(shape):
        """Whether it is a leaf, and its number."""
        if shape is None:
            leaves.append(len(leaves) % targets)
            return 1, len(leaves) - 1
        nodes.append(node := {})
        number = len(nodes) - 1
        for side, child in zip(("true", "false"), shape):
            node[f"nodes_{side}leafs"], node[f"nodes_{side}nodeids"] = add(child)
        return 0, number

    roots = [add((grow(3), grow(3)))[1] for _ in range(7)]
    modes = integers(0, 7, len(nodes), dtype=np.uint8)
    return {
        **{key: [node[key] for node in nodes] for key in nodes[0]},
        **{"tree_roots": roots, "n_targets": targets, "leaf_targetids": leaves, "leaf_weights": normal(len(leaves))},
        **{"nodes_modes": modes, "nodes_splits": rng.choice(np.float32([0, 0.5, 1]), len(nodes))},
        "nodes_featureids": integers(0, FEATURES, len(nodes)).tolist(),
        "membership_values": np.float32([[k % 2, 2, np.nan] for k in range(sum(modes == 6))]).ravel(),
    }


def test_tree_ensemble():
    check(
        [ml("TreeEnsemble", samples(), aggregate_function=k, **numbered_forest(1 + k % 2)) for k in range(4)],
        modes=MODES,
    )


STUMP = {
    **{"tree_roots": [0], "nodes_featureids": [1], "nodes_modes": np.uint8([0]), "nodes_splits": np.float32([9])},
    **{"nodes_truenodeids": [0], "nodes_trueleafs": [1], "nodes_falsenodeids": [1], "nodes_falseleafs": [1]},
    **{"leaf_targetids": [0, 0], "leaf_weights": np.float32([1, 2]), "n_targets": 1},
}


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"nodes_featureids": [2]}, "test features"),
        ({"nodes_trueleafs": [0]}, "cycle"),
        ({"nodes_truenodeids": [5]}, "outside"),
        ({"tree_roots": [3]}, "outside"),
        ({"leaf_targetids": [0, 1]}, "vote for targets"),
    ],
)
def test_malformed_tree(fault, message):
    check_fails(ml("TreeEnsemble", normal(3, 2), **STUMP | fault), match=message, modes=["unknown"])
