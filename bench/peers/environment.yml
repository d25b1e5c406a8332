# The Kafka client of the Python programs in this folder.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - python-confluent-kafka=2.14
