"""Writes iris.onnx, which scores each species of iris by how near a flower is to its mean.

pip install onnx
python make_iris.py
"""

import numpy as np
import onnx

# Sepal length and width, then petal length and width, in cm, of setosa, versicolor and virginica in Fisher's data.
means = np.array([[5.006, 3.428, 1.462, 0.246], [5.936, 2.770, 4.260, 1.326], [6.588, 2.974, 5.552, 2.026]], np.float32)
model = onnx.parser.parse_model("""
<ir_version: 10, opset_import: ["" : 21]>
iris (float[flowers, 4] measurements) => (int64[flowers] species) {
  scores = Gemm<transB = 1>(measurements, means, offsets)
  species = ArgMax<axis = 1, keepdims = 0>(scores)
}""")
model.graph.initializer.append(onnx.numpy_helper.from_array(means, "means"))
model.graph.initializer.append(onnx.numpy_helper.from_array(-(means**2).sum(axis=1) / 2, "offsets"))
onnx.save(model, "iris.onnx")
