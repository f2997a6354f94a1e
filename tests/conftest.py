"""What every pytest suite here needs."""

import signal

# A shell starts a background job with SIGINT ignored, and children inherit that. The tests that
# press Ctrl-C need it as a user's terminal has it.
signal.signal(signal.SIGINT, signal.default_int_handler)
