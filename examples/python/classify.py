"""Trains a classifier, converts it and runs it. Only the import differs from a script for ONNX Runtime.

pip install scikit-learn skl2onnx
python classify.py
"""

import numpy as np
from skl2onnx import to_onnx
from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestClassifier

import onnxrule as ort

iris = load_iris()
flowers = iris.data.astype(np.float32)
forest = RandomForestClassifier(random_state=0).fit(flowers, iris.target_names[iris.target])

session = ort.InferenceSession(to_onnx(forest, flowers[:1]).SerializeToString(), providers=["CPUExecutionProvider"])
print([(port.name, port.type) for port in session.get_outputs()])
labels, probabilities = session.run(None, {session.get_inputs()[0].name: flowers[::35]})
for label, by_species in zip(labels, probabilities):
    print(label, {species: round(probability, 3) for species, probability in by_species.items()})
