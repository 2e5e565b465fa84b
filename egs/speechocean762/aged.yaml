# The aged stand-in labels its parents 40 and its children 9, so the usual age groups hold.
extends: small.yaml
