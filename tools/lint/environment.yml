# The linters. They have an environment of their own, since Bazel's would pull an ancient Clang.
channels:
  - conda-forge
dependencies:
  - buildifier
  - clang=22
  - clang-format=22
  - clang-tools=22
  - mypy
  - shellcheck
