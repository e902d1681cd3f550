"""The operators of ai.onnx.ml: a small case is one record, and a large one a batch."""

import numpy as np
from onnx import TensorProto, helper

from bench.cases.signal_text import VOCABULARY, words
from support.differential import integers, normal, uniform
from support.expressions import Container, call

FEATURES, CLASSES = 32, 4
LABELS = list(range(CLASSES))


def ml(operator, *operands, **attributes):
    return call(operator, *operands, domain="ai.onnx.ml", **attributes)


def records(s, width=FEATURES):
    return normal(s(1, 1000), width)


def floats(count):
    return normal(count).tolist()


def dictionary(keys, key_type):
    value_type = helper.make_tensor_type_proto(TensorProto.FLOAT, [])
    return Container(dict(zip(keys, floats(len(keys)))), helper.make_map_type_proto(key_type, value_type))


def forest(s):
    """Complete trees, whose node k has the children 2k + 1 and 2k + 2: the tree and k of each node, and the forks."""
    trees, forks = s(10, 100), 2 ** s(4, 8) - 1
    return *np.divmod(np.arange(trees * (2 * forks + 1)), 2 * forks + 1), forks


def old_forest(s, prefix, targets):
    tree, node, forks = forest(s)
    leaf = node >= forks
    attributes = {
        "nodes_treeids": tree,
        "nodes_nodeids": node,
        "nodes_featureids": integers(0, FEATURES, len(node)),
        "nodes_modes": np.where(leaf, "LEAF", "BRANCH_LEQ"),
        "nodes_values": normal(len(node)),
        "nodes_truenodeids": np.where(leaf, 0, 2 * node + 1),
        "nodes_falsenodeids": np.where(leaf, 0, 2 * node + 2),
        f"{prefix}_treeids": tree[leaf],
        f"{prefix}_nodeids": node[leaf],
        f"{prefix}_ids": tree[leaf] % targets,
        f"{prefix}_weights": normal(leaf.sum()),
    }
    return {name: values.tolist() for name, values in attributes.items()}


def new_forest(s):
    tree, node, forks = forest(s)
    tree, node = tree[node < forks], node[node < forks]
    leaves = len(node) // forks * (forks + 1)
    lists = {
        "tree_roots": np.flatnonzero(node == 0),
        "nodes_featureids": integers(0, FEATURES, len(node)),
        "leaf_targetids": np.zeros(leaves, int),
    }
    for side, child in (("true", 2 * node + 1), ("false", 2 * node + 2)):
        lists[f"nodes_{side}leafs"] = (child >= forks).astype(int)
        lists[f"nodes_{side}nodeids"] = np.where(
            child < forks, tree * forks + child, tree * (forks + 1) + child - forks
        )
    tensors = {"nodes_splits": normal(len(node)), "nodes_modes": np.zeros(len(node), np.uint8)}
    tensors["leaf_weights"] = normal(leaves)
    return {name: values.tolist() for name, values in lists.items()} | tensors


def support_vectors(count):
    return {"kernel_type": "RBF", "kernel_params": [0.02, 0.0, 3.0], "support_vectors": floats(count * FEATURES)}


CASES = {
    "ArrayFeatureExtractor": lambda s: ml("ArrayFeatureExtractor", records(s), list(range(0, FEATURES, 3))),
    "Binarizer": lambda s: ml("Binarizer", records(s)),
    "CastMap": lambda s: ml("CastMap", dictionary(range(s(8, 1000)), TensorProto.INT64)),
    "CategoryMapper": lambda s: ml(
        "CategoryMapper", words(s(1, 5000)), cats_strings=VOCABULARY, cats_int64s=range(1000)
    ),
    "DictVectorizer": lambda s: ml(
        "DictVectorizer", dictionary(VOCABULARY[: s(8, 500)], TensorProto.STRING), string_vocabulary=VOCABULARY
    ),
    "FeatureVectorizer": lambda s: ml("FeatureVectorizer", records(s), records(s, 5), inputdimensions=[FEATURES, 5]),
    "Imputer": lambda s: ml("Imputer", records(s), imputed_value_floats=floats(FEATURES), replaced_value_float=np.nan),
    "LabelEncoder": lambda s: ml(
        "LabelEncoder", integers(0, 3000, s(1, 5000)), keys_int64s=range(0, 3000, 3), values_floats=floats(1000)
    ),
    "Normalizer": lambda s: ml("Normalizer", records(s), norm="L2"),
    "OneHotEncoder": lambda s: ml("OneHotEncoder", words(s(1, 1000)), cats_strings=VOCABULARY[:100]),
    "Scaler": lambda s: ml("Scaler", records(s), offset=floats(FEATURES), scale=floats(FEATURES)),
    "ZipMap": lambda s: ml("ZipMap", uniform(0, 1, s(1, 1000), CLASSES), classlabels_int64s=LABELS),
    "LinearRegressor": lambda s: ml("LinearRegressor", records(s), coefficients=floats(FEATURES), intercepts=[0.5]),
    "LinearClassifier": lambda s: ml(
        "LinearClassifier",
        records(s),
        coefficients=floats(CLASSES * FEATURES),
        intercepts=floats(CLASSES),
        classlabels_ints=LABELS,
        post_transform="SOFTMAX",
        outputs=2,
    ),
    "SVMRegressor": lambda s: ml(
        "SVMRegressor", records(s), n_supports=200, coefficients=floats(200), rho=[0.5], **support_vectors(200)
    ),
    "SVMClassifier": lambda s: ml(
        "SVMClassifier",
        records(s),
        vectors_per_class=[50] * CLASSES,
        coefficients=floats((CLASSES - 1) * 200),
        rho=floats(CLASSES * (CLASSES - 1) // 2),
        classlabels_ints=LABELS,
        outputs=2,
        **support_vectors(200),
    ),
    "TreeEnsemble": lambda s: ml("TreeEnsemble", records(s), n_targets=1, **new_forest(s)),
    "TreeEnsembleRegressor": lambda s: ml(
        "TreeEnsembleRegressor", records(s), n_targets=1, **old_forest(s, "target", 1)
    ),
    "TreeEnsembleClassifier": lambda s: ml(
        "TreeEnsembleClassifier",
        records(s),
        classlabels_int64s=LABELS,
        post_transform="SOFTMAX",
        outputs=2,
        **old_forest(s, "class", CLASSES),
    ),
}
