#!/usr/bin/env bash
# Usage: mfcc.sh CONF_DIR WAV_SCP PREFIX; writes PREFIX.feats.ark and PREFIX.vad.ark.
set -euo pipefail
compute-mfcc-feats --dither=0 --config="$1/mfcc.conf" "scp:$2" "ark:$3.feats.ark"
compute-vad --config="$1/vad.conf" "ark:$3.feats.ark" "ark:$3.vad.ark"
