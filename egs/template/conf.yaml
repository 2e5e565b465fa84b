# Your settings; conf/default.yaml lists them all. For the paper's chain, extend small_cyclegan.yaml or large.yaml.
extends: default.yaml
ages:
  young_below: 35
  old_above: 55
