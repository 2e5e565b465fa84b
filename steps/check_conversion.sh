#!/usr/bin/env bash
# Measure on unseen people what conversion did to age and identity.
# Usage: check_conversion.sh CONVERTED_DATA OUT
source "$(dirname "$0")/common.sh"
arguments 2 "$@"
converted=$1 out=$2
require "$converted/wav.scp"

launch 1 "$out/log/check" akv step conversion.check "$converted" "$out"
