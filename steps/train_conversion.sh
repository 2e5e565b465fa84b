#!/usr/bin/env bash
# Train a converter for each source domain, one job each.
# Usage: train_conversion.sh TRAIN_DATA MEL_DIR OUT
source "$(dirname "$0")/common.sh"
arguments 3 "$@"
train=$1 mel=$2 out=$3
require "$mel/feats.scp" "$mel/sources"

akv=(akv) processes=1
if [[ $conversion_method == cyclegan ]] && ((gan_processes > 1)); then
  processes=$gan_processes
  akv=(torchrun --rdzv-backend=c10d --rdzv-endpoint=127.0.0.1:0 --local-addr=127.0.0.1
    "--nproc-per-node=$processes" -m akv)
  threads=$((threads / processes))
fi
launch --gpu $((gpu * processes)) "$(wc -l <"$mel/sources")" "$out/log/train" \
  "${akv[@]}" step conversion.fit "$train" "$mel" "$out" JOB
cp "$mel/sources" "$out/sources"
