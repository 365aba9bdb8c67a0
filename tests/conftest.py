"""What all the tests share."""

import signal

# A shell makes its background jobs ignore SIGINT. Their children inherit that, and some tests must interrupt theirs.
if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)
