#!/usr/bin/env bash
# The filter banks of WeSpeaker's models. Usage: fbank.sh WAV_SCP OUT_ARK
set -euo pipefail
compute-fbank-feats --num-mel-bins=80 --frame-length=25 --frame-shift=10 --window-type=hamming --dither=0 \
  "scp:$1" "ark:$2"
