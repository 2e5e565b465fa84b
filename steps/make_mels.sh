#!/usr/bin/env bash
# The vocoder's mels of the training clips, and the statistics of the target domain.
# Usage: make_mels.sh TRAIN_DATA OUT
source "$(dirname "$0")/common.sh"
arguments 2 "$@"
train=$1 out=$2
require "$train/wav.scp" "$train/utt2age"

jobs=$(job_count "$nj" "$train/utt2spk")
launch "$jobs" "$out/log/mels" akv step conversion.mels "$train" "$out" JOB "$jobs"
launch 1 "$out/log/gather" akv step conversion.gather_mels "$train" "$out" "$jobs"
