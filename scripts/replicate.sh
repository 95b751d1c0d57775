#!/usr/bin/env bash
# The published studies, at low priority, from an installed copy that edits to the source cannot reach.
# Usage: scripts/replicate.sh          go on from what results/ holds
#        scripts/replicate.sh export   add what is finished to results/, even during the run
set -euo pipefail
cd "$(dirname "$0")/.."
stressrnn=runs/installed/bin/stressrnn
studies=(recipes extensions controls paper)

if [ "${1:-}" = export ]; then
  for study in "${studies[@]}"; do
    if [ -d "runs/$study" ]; then $stressrnn export "runs/$study" "results/$study"; fi
  done
  exit
fi

python3 -m venv runs/installed
runs/installed/bin/pip install --quiet .
for study in "${studies[@]}"; do
  reuse=()
  if [ -d "results/$study" ]; then reuse=(--reuse "results/$study"); fi
  if [ "$study" = paper ]; then reuse+=(--reuse runs/controls); fi  # they share nine cohorts
  nice -n 19 $stressrnn run "$study" --out "runs/$study" "${reuse[@]}"
done
