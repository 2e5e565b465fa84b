#!/usr/bin/env bash
# Install what the tests need, and run them. Usage: tests/run.sh [pytest's options]
set -euo pipefail
cd "$(dirname "$0")/.."
steps/install.sh demo test
exec .venv/bin/python -m pytest "$@"
