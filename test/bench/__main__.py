import signal
import sys

from bench import models, ops

signal.signal(signal.SIGTERM, signal.default_int_handler)  # unwinding stops the workers
sys.exit(ops.main(sys.argv[2:]) if sys.argv[1:2] == ["ops"] else models.main(sys.argv[1:]))
