"""Compiler options that several packages share."""

# For code that takes longer to optimise than it ever runs, as the helpers of tests do.
# .bazelrc gives the same to every *_test.cc.
QUICK_COMPILE = ["-O0", "-U_FORTIFY_SOURCE"]
