#!/usr/bin/env bash
# Gather the system that was best on dev into a folder that can be moved.
# Usage: export.sh BACKEND_DIR REPORT_DIR OUT
source "$(dirname "$0")/common.sh"
arguments 3 "$@"
backends=$1 report=$2 out=$3
require "$backends/systems.json" "$report/results.json"

launch 1 "$out/log/export" akv step export.export "$backends" "$report" "$out"
