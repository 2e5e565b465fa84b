# The corpus has children and young adults only, so the age groups move down.
extends: small.yaml
ages:
  young_below: 13
  old_above: 22
