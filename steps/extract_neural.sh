#!/usr/bin/env bash
# Extract wav2vec or speaker-encoder embeddings.
# Usage: extract_neural.sh wav2vec|encoder DATA OUT
source "$(dirname "$0")/common.sh"
arguments 3 "$@"
feature=$1 data=$2 out=$3
require "$data/wav.scp"

if [[ $feature == encoder ]]; then torch_nj=$nj gpu=0; fi # ONNX Runtime runs it on the CPU
keep_few_kernels
jobs=$(job_count "$torch_nj" "$data/wav.scp")
launch --gpu "$gpu" "$jobs" "$out/log/extract" akv step "features.$feature" "$data" "$out" JOB "$jobs"
launch 1 "$out/log/gather" akv step features.gather "$data" "$out"
