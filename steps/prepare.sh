#!/usr/bin/env bash
# Decode the corpus of --data to 16 kHz mono without DC offset, leaving out unusable clips.
# Usage: prepare.sh OUT_DATA
source "$(dirname "$0")/common.sh"
arguments 1 "$@"
out=$1

launch "$nj" "$out/log/decode" akv step data.decode "$out" JOB "$nj"
launch 1 "$out/log/gather" akv step data.gather "$out" "$nj"
