#!/usr/bin/env bash
# Usage: mfcc.sh CONF_DIR WAV_SCP PREFIX; writes PREFIX.feats.ark and PREFIX.vad.ark.
set -euo pipefail
# The conf may come with a model. Options that can name a command are emptied, so that it cannot run one.
compute-mfcc-feats --config="$1/mfcc.conf" --dither=0 --vtln-map= --utt2spk= --write-utt2dur= \
  "scp:$2" "ark:$3.feats.ark"
compute-vad --config="$1/vad.conf" "ark:$3.feats.ark" "ark:$3.vad.ark"
