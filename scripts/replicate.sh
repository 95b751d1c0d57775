#!/usr/bin/env bash
# The whole paper, at low priority, from an installed copy that edits to the source cannot reach.
# Usage: scripts/replicate.sh          go on from what results/paper holds
#        scripts/replicate.sh export   add what is finished to results/paper, even during the run
set -euo pipefail
cd "$(dirname "$0")/.."
stressrnn=runs/installed/bin/stressrnn

if [ "${1:-}" = export ]; then
  exec $stressrnn export runs/paper results/paper
fi

python3 -m venv runs/installed
runs/installed/bin/pip install --quiet .
reuse=()
if [ -d results/paper ]; then reuse=(--reuse results/paper); fi
nice -n 19 $stressrnn run scripts/main_cohorts.toml --out runs/main_cohorts "${reuse[@]}"
exec nice -n 19 $stressrnn run paper --out runs/paper --reuse runs/main_cohorts "${reuse[@]}"
