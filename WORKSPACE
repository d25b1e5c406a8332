workspace(name = "ksim")

load("//tools/bazel:dependencies.bzl", "ksim_dependencies")

ksim_dependencies()
