# What tools/kafka/kafka needs, on a machine that has no Java 17 or no Maven.
channels:
  - conda-forge
dependencies:
  - maven=3
  - openjdk=21
