#!/usr/bin/env bash
# Copies what the runs wrote into the manual. docs/replication.md and docs/findings.md give the
# commands of those runs.
set -euo pipefail
cd "$(dirname "$0")/.."

if [ -d runs/replication ]; then
  mkdir -p docs/replication/figures
  cp runs/replication/{report.html,versions.json} docs/replication/
  cp runs/replication/figures/*.png docs/replication/figures/
  cp runs/replication/tables/{networks,tests,statements,statement_parts,paper_numbers}.csv docs/replication/
  cp runs/replication/tables/{mechanisms_changes,mechanisms_signatures,tradeoff_pooled}.csv docs/replication/
  gzip -9 --no-name --stdout runs/replication/tables/metrics.csv >docs/replication/metrics.csv.gz
fi

mkdir -p docs/findings
for run in controls extensions; do
  if [ -d "runs/$run" ]; then
    find "runs/$run/figures" -name '*.png' ! -name training.png -exec cp {} docs/findings/ \;
    cp "runs/$run/tables/tests.csv" "docs/findings/${run}_tests.csv"
  fi
done
