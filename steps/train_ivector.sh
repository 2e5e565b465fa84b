#!/usr/bin/env bash
# Train a diagonal UBM and an i-vector extractor. An interrupted run goes on from its last iteration.
# Usage: train_ivector.sh TRAIN_DATA MFCC_DIR OUT
source "$(dirname "$0")/common.sh"
arguments 3 "$@"
train=$1 mfcc=$2 out=$3
require "$train/utt2spk" "$mfcc/feats.scp" "$mfcc/vad.scp"

mkdir -p "$out/log"
cp "$mfcc/mfcc.conf" "$mfcc/vad.conf" "$out"
of_set "$train" "$mfcc/feats.scp" >"$out/log/feats.list"
jobs=$(job_count "$nj" "$out/log/feats.list")
deal "$out/log/feats.list" "$jobs" "$out/log/feats"
rm -f "$out"/acc.* # an interrupted run may have had another number of jobs

if [[ ! -f $out/final.dubm ]]; then
  launch 1 "$out/log/ubm" bash train_ubm.sh "scp:$out/log/feats.list" "scp:$mfcc/vad.scp" "$out" \
    "$ivector_dim" --num-gauss="$ivector_gaussians" --num-frames="$ivector_ubm_frames" \
    --num-iters="$ivector_ubm_iterations" --srand="$seed"
fi
for ((i = 1; i <= ivector_iterations; i++)); do
  [[ ! -f $out/final.ie && -f $out/$((i - 1)).ie ]] || continue
  echo "    iteration $i of $ivector_iterations"
  launch "$jobs" "$out/log/acc$i" bash ivector_stats.sh "$out" "$out/$((i - 1)).ie" \
    "scp:$out/log/feats.JOB.list" "scp:$mfcc/vad.scp" "$out/acc.JOB"
  mapfile -t stats < <(seq -f "$out/acc.%.0f" "$jobs")
  launch 1 "$out/log/update$i" bash ivector_update.sh "$out/$((i - 1)).ie" "$out/next.ie" "${stats[@]}"
  mv "$out/next.ie" "$out/$i.ie"
  rm "$out/$((i - 1)).ie"
done
[[ -f $out/final.ie ]] || mv "$out/$ivector_iterations.ie" "$out/final.ie"
rm -f "$out"/acc.*
