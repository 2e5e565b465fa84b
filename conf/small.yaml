# Conversion and the paper's three features in minutes on two cores, with openly downloadable models only.
extends: small_cyclegan.yaml
conversion:
  method: psola
