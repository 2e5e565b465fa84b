# What ./run.sh uses when it is given neither --data nor --conf.
extends: small.yaml
gan:
  width: 8
  steps: 200
xvector:
  steps: 200
wav2vec:
  max_layer: 2
