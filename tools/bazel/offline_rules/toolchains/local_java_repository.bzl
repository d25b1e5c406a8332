"""What Bazel's WORKSPACE suffix calls. ksim builds no Java."""

def local_java_repository(**_kwargs):
    pass
