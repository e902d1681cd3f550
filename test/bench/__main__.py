import signal
import sys

from bench import gpu, large, models, ops, rocm, startup

signal.signal(signal.SIGTERM, signal.default_int_handler)  # unwinding stops the workers
if __name__ == "__main__":  # a spawned worker imports this too
    suite = {("ops",): ops, ("gpu",): gpu, ("rocm",): rocm, ("large",): large, ("startup",): startup}.get(
        tuple(sys.argv[1:2])
    )
    sys.exit(suite.main(sys.argv[2:]) if suite else models.main(sys.argv[1:]))
