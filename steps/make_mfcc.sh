#!/usr/bin/env bash
# Kaldi MFCCs and voice activity. The settings are copied beside the features.
# Usage: make_mfcc.sh DATA OUT
# $mfcc_conf and $vad_conf, if set, replace the run's conf files.
source "$(dirname "$0")/common.sh"
arguments 2 "$@"
data=$1 out=$2
require "$data/wav.scp"

jobs=$(job_count "$nj" "$data/wav.scp")
deal "$data/wav.scp" "$jobs" "$out/log/wav"
cat "${mfcc_conf:-$mfcc_config}" >"$out/mfcc.conf"
cat "${vad_conf:-$mfcc_vad_config}" >"$out/vad.conf"
launch "$jobs" "$out/log/mfcc" bash mfcc.sh "$out" "$out/log/wav.JOB.list" "$out/JOB"
launch 1 "$out/log/index" akv step features.gather_mfcc "$data" "$out" "$jobs"
