#!/usr/bin/env bash
# Split by family, write trials, and audit both.
# Usage: split.sh DATA OUT
source "$(dirname "$0")/common.sh"
arguments 2 "$@"
data=$1 out=$2
require "$data/utt2spk" "$data/kin"

launch 1 "$out/log/split" akv step data.split "$data" "$out"
