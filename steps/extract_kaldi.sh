#!/usr/bin/env bash
# Extract i-vectors or x-vectors.
# Usage: extract_kaldi.sh ivector|xvector MODEL_DIR DATA MFCC_DIR OUT
source "$(dirname "$0")/common.sh"
arguments 5 "$@"
feature=$1 model=$2 data=$3 mfcc=$4 out=$5
require "$model/mfcc.conf" "$model/vad.conf" "$mfcc/feats.scp" "$mfcc/vad.scp"

# A model works only on the features that it was trained on.
if ! cmp -s "$model/mfcc.conf" "$mfcc/mfcc.conf" || ! cmp -s "$model/vad.conf" "$mfcc/vad.conf"; then
  mfcc=$out
  mfcc_conf=$model/mfcc.conf vad_conf=$model/vad.conf bash "$(dirname "$0")/make_mfcc.sh" "$data" "$out"
fi
mkdir -p "$out/parts"
rm -f "$out"/parts/*.ark
[[ $mfcc == "$out" ]] || cp "$mfcc/excluded" "$out/excluded"

jobs=$(job_count "$nj" "$mfcc/feats.scp")
deal "$mfcc/feats.scp" "$jobs" "$out/log/feats"
launch "$jobs" "$out/log/extract" bash "$feature.sh" "$model" "scp:$out/log/feats.JOB.list" "scp:$mfcc/vad.scp" \
  "$out/parts/JOB.ark"
launch 1 "$out/log/gather" akv step features.gather "$data" "$out"
