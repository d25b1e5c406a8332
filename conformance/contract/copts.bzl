"""The suite waits on brokers, not on the processor, so it is not worth optimising."""

QUICK_COMPILE = ["-O0", "-U_FORTIFY_SOURCE"]
