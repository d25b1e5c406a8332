# Everything that builds and tests ksim. bazelw installs it.
channels:
  - conda-forge
dependencies:
  - bazel=7.7.1
  - gxx_linux-64=14
  - mold=2
  - pkg-config
  - benchmark=1.9.5
  - cli11=2
  - fmt=12.2
  - gmock=1.17
  - gtest=1.17
  - libabseil=20260107.1
  - libboost-devel=1.91
  - libcrc32c=1
  - librdkafka=2.14.1
  - lz4-c=1.10
  - nlohmann_json=3
  - re2
  - rocksdb=11.8.1
  - snappy=1.2
  - zlib=1.3
  - zstd=1.5
