#!/usr/bin/env bash
# Settle which wav2vec layer is used; with wav2vec.layer=auto, by trying each on dev.
# Usage: choose_layer.sh DEV_DATA OUT
source "$(dirname "$0")/common.sh"
arguments 2 "$@"
dev=$1 out=$2
require "$dev/wav.scp" "$dev/trials"

keep_few_kernels
launch --gpu "$gpu" 1 "$out/log/choose" akv step features.choose_layer "$dev" "$out"
