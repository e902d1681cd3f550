import signal
import sys

from bench import gpu, large, matmul, models, ops, rocm, scaling, startup

signal.signal(signal.SIGTERM, signal.default_int_handler)  # unwinding stops the workers
if __name__ == "__main__":  # a spawned worker imports this too
    suites = {
        (module.__name__.removeprefix("bench."),): module
        for module in (ops, matmul, gpu, rocm, large, scaling, startup)
    }
    suite = suites.get(tuple(sys.argv[1:2]))
    sys.exit(suite.main(sys.argv[2:]) if suite else models.main(sys.argv[1:]))
