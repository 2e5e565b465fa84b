#!/usr/bin/env bash
# Simulated families. Usage: egs/demo/run.sh [run.sh's options]
exec "$(dirname "$0")/../../run.sh" "$@"
