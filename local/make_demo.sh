#!/usr/bin/env bash
# Simulate the demo's families, as the `demo` settings describe them.
# Usage: make_demo.sh OUT_DATA
source "$(dirname "$0")/../steps/common.sh"
arguments 1 "$@"

OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 "$AKV_PYTHON" "$(dirname "$0")/make_demo.py" "$1" --processes "$threads" \
  --families "$demo_families" --clips "$demo_clips" --sentences "$demo_sentences" \
  --heritability "$demo_heritability" --seed "$demo_seed"
