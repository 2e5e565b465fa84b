#!/usr/bin/env bash
# Usage: ivector_update.sh EXTRACTOR OUT_EXTRACTOR STATS...
set -euo pipefail
ivector-extractor-sum-accs "${@:3}" - |
  OPENBLAS_NUM_THREADS=1 ivector-extractor-est --num-threads="${OMP_NUM_THREADS:-1}" "$1" - "$2"
