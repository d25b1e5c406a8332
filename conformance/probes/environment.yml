# What the probes import.
channels:
  - conda-forge
dependencies:
  - pip
  - python=3.13
  - pip:
      - cramjam==2.15.1
      - crc32c==2.9.post0
      - kafka-python==3.0.13
