#!/usr/bin/env bash
# Score the test set with every system, run the controls, and write the report.
# Usage: report.sh SPLITS BACKEND_DIR OUT
source "$(dirname "$0")/common.sh"
arguments 3 "$@"
splits=$1 backends=$2 out=$3
require "$splits/test/trials" "$backends/systems.json"

launch 1 "$out/log/report" akv step report.report "$splits" "$backends" "$out"
