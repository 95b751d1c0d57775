#!/usr/bin/env bash
# Runs a study through a real one-node Slurm on loopback, cancels its job midway, has Slurm refuse
# the next, and compares the result with a local run.
# Run it as root, in a container or a machine with no Slurm running.
# It needs Debian's slurmctld, slurmd, slurm-client and munge, and `make test`'s environment.
set -euo pipefail
stressrnn=$(cd "$(dirname "$0")/.." && pwd)/.venv/bin/stressrnn
work=$(mktemp -d)
trap 'scancel --me 2>/dev/null; kill $(jobs -p) 2>/dev/null; wait; rm -rf "$work"' EXIT
chmod 755 "$work"
cd "$work"
mkdir state spool "my study"

export SLURM_CONF=$work/slurm.conf
cat >"$SLURM_CONF" <<CONF
ClusterName=check
SlurmctldHost=$(hostname -s)(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket=$work/munge.socket
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
NodeName=$(hostname -s) NodeAddr=127.0.0.1 CPUs=2 RealMemory=8000
PartitionName=only Nodes=ALL Default=YES State=UP
CONF
mungekey --create --keyfile munge.key
munged --foreground --force --key-file munge.key --socket "$work/munge.socket" \
  --pid-file "$work/munged.pid" --seed-file "$work/munged.seed" >munged.log 2>&1 &
sleep 1
slurmctld -D >slurmctld.log 2>&1 &
slurmd -D >slurmd.log 2>&1 &
for _ in $(seq 60); do [ "$(sinfo --noheader --format=%t 2>/dev/null)" = idle ] && break || sleep 1; done

cd "my study"
cat >study.toml <<'TOML'
title = "$(touch injected); `touch injected`"
networks = 3
network.n_units = 10
training.steps = 500

[cluster]
cores = 2
walltime = "00:10:00"
interface = "lo"

[[experiment]]
kind = "topology"
TOML

timeout 600 "$stressrnn" run study.toml --out "on slurm" > >(tee run.log) &
run=$!
until compgen -G "on slurm/networks/*.npz" >/dev/null; do
  kill -0 $run || { tail ../*.log slurm-*.out; exit 1; }
  sleep 0.1
done
scontrol write batch_script "$(squeue --noheader --format=%i)" - | grep -q tls://
scontrol update PartitionName=only State=DRAIN  # which refuses new jobs
scancel --me
until grep -q "refuses another: sbatch: error" run.log; do
  kill -0 $run
  sleep 1
done
scontrol update PartitionName=only State=UP
wait $run
"$stressrnn" run study.toml --out here --workers 2 >/dev/null
diff -r here/networks "on slurm/networks"
diff -r here/tables "on slurm/tables"
[ ! -e injected ]
[ "$(compgen -G 'slurm-*.out' | wc -l)" -ge 2 ]
[ -z "$(squeue --noheader --states=PD,R)" ]
echo "Slurm works: a cancelled job was replaced after a refusal, and the results equal a local run's."
