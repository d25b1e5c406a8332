# The outside clients, less Java's, which comes with tools/kafka.
channels:
  - conda-forge
dependencies:
  - go-nocgo=1.26
  - kafkacat=1.7.1
  - pip
  - python=3.13
  - pip:
      - aiokafka==0.15.0
      - confluent-kafka==2.16.2
      - kafka-python==3.0.13
