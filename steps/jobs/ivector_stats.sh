#!/usr/bin/env bash
# Usage: ivector_stats.sh MODEL_DIR EXTRACTOR FEATS_RSPECIFIER VAD_RSPECIFIER OUT_STATS
set -euo pipefail
frames=$5.frames
# The UBM is fixed, so the first iteration's posteriors serve them all.
[[ -f $frames.done ]] || bash "$(dirname "${BASH_SOURCE[0]}")/posteriors.sh" "$1" "$3" "$4" "$frames"
touch "$frames.done"
ivector-extractor-acc-stats --compute-auxf=false "$2" "ark:$frames" "ark,s,cs:$frames.post" "$5"
