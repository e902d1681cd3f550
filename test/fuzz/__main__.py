import sys

from fuzz import damaged, graphs, libfuzzer, threads

suite = {("damaged",): damaged, ("parsers",): libfuzzer, ("threads",): threads}.get(tuple(sys.argv[1:2]))
sys.exit(suite.main(sys.argv[2:]) if suite else graphs.main(sys.argv[1:]))
