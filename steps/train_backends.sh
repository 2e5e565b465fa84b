#!/usr/bin/env bash
# Train every back end on every feature, then fuse them and choose the best on dev.
# Usage: train_backends.sh SPLITS OUT
source "$(dirname "$0")/common.sh"
arguments 2 "$@"
splits=$1 out=$2
require "$splits/train/trials" "$splits/dev/trials"

streams=$((${#features[@]} * ${#conditions[@]} + own_embeddings))
jobs=$((streams < nj ? streams : nj))
launch "$jobs" "$out/log/train" akv step scoring.train "$splits" "$out" JOB "$jobs"
launch 1 "$out/log/choose" akv step scoring.choose "$splits" "$out"
