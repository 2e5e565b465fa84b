# The paper. For the best system instead, give --conf conf/default.yaml.
extends: paper.yaml
