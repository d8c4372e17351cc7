name: ringfence
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pytorch-cpu=2.7.1
  - pyg-lib=0.4.0
  - openjdk=21
  - maven
  - pip
