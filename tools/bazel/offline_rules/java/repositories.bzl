"""What Bazel's WORKSPACE suffix calls. ksim builds no Java."""

def rules_java_dependencies():
    pass

# buildifier: disable=unnamed-macro
def rules_java_toolchains():
    pass
