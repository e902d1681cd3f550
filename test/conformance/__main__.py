import signal
import sys

from conformance.runner import main

signal.signal(signal.SIGTERM, signal.default_int_handler)  # unwinding stops the workers
sys.exit(main(sys.argv[1:])["failed"] > 0)
