"""Compiler options that several packages share."""

# For code that takes longer to optimise than it ever runs, as most tests do.
QUICK_COMPILE = ["-O0", "-U_FORTIFY_SOURCE"]
