"""What Bazel's WORKSPACE suffix loads. ksim builds no Java."""

JDK_BUILD_TEMPLATE = ""
