# Your settings; conf/default.yaml lists them all. With a GPU and many hours of audio, drop the next line.
extends: small.yaml
ages:
  young_below: 35
  old_above: 55
