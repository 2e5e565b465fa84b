#!/usr/bin/env bash
# Pass every clip through its converter and the vocoder; with `none`, through the vocoder alone.
# Usage: synthesise.sh CONVERSION_DIR|none DATA OUT_DATA
source "$(dirname "$0")/common.sh"
arguments 3 "$@"
converters=$1 data=$2 out=$3
require "$data/wav.scp"

work=(conversion.convert "$converters")
if [[ $converters == none ]]; then work=(conversion.resynthesise); fi
keep_few_kernels
jobs=$(job_count "$torch_nj" "$data/wav.scp")
launch --gpu "$gpu" "$jobs" "$out/log/synthesise" akv step "${work[@]}" "$data" "$out" JOB "$jobs"
launch 1 "$out/log/gather" akv step conversion.gather_audio "$data" "$out"
