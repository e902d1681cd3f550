"""copy_rules.py ONNXGEN RULE_FILE...: writes copies.onnxrule and its C++, in which operators have new names."""

import json
import re
import subprocess
import sys
from pathlib import Path

NEW_NAMES = {"Conv": "First", "MatMul": "Second", "Softmax": "Third"}

onnxgen, *files = sys.argv[1:]
database = json.loads(subprocess.run([onnxgen, "dump", *files], check=True, stdout=subprocess.PIPE).stdout)
copies = []
for operator in database["operators"]:
    if operator["name"] in NEW_NAMES:
        for version in operator["versions"]:
            lines = Path(version["file"]).read_text().splitlines()[version["line"] - 1 : version["last_line"]]
            copies.append(re.sub(rf"\b{operator['name']}\b", NEW_NAMES[operator["name"]], "\n".join(lines)))
Path("copies.onnxrule").write_text("\n\n".join(copies) + "\n")
subprocess.run([onnxgen, "emit", "generated", *files, "copies.onnxrule"], check=True)
