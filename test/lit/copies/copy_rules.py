"""Prints the rules of some operators under new names."""

import json
import re
import subprocess
from pathlib import Path

NEW_NAMES = {"Conv": "First", "MatMul": "Second", "Softmax": "Third"}

database = json.loads(subprocess.run(["onnxgen", "dump"], check=True, stdout=subprocess.PIPE).stdout)
for operator in database["operators"]:
    if operator["name"] in NEW_NAMES and not operator["domain"]:
        for version in operator["versions"]:
            lines = Path(version["file"]).read_text().splitlines()[version["line"] - 1 : version["last_line"]]
            print(re.sub(rf"\b{operator['name']}\b", NEW_NAMES[operator["name"]], "\n".join(lines)))
