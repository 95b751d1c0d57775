#!/usr/bin/env bash
# Installs the package in new environments, and runs a small study in each, outside the checkout.
# Usage: scripts/check_installs.sh [wheel] [sdist] [git] [no-compiler]
# Each way runs on Python 3.11 and 3.13, where present, with the newest JAX that each can have.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

python3 -m venv tools
tools/bin/pip install --quiet uv
uv() { "$work/tools/bin/uv" --quiet "$@"; }

pythons=()
for version in 3.11 3.13; do
  for python in "python$version" "${PYENV_ROOT:-$HOME/.pyenv}"/versions/"$version".*/bin/python; do
    if "$python" -c "" 2>/dev/null; then
      pythons+=("$("$python" -c 'import sys; print(sys.executable)')")
      break
    fi
  done
done
[ ${#pythons[@]} -gt 0 ] || pythons=(python3)
uv build --python "${pythons[0]}" --out-dir dist "$root"  # an sdist, and a wheel made from it

cat >small.toml <<'TOML'
networks = 1
network.n_units = 10
training.steps = 20

[[experiment]]
kind = "stress_response"
groups = "resilient"
n_trials = 20
TOML

# check NAME PYTHON EXPECTED REQUIREMENT...
check() {
  rm -rf env out
  uv venv --python "$2" env
  uv pip install --python env "${@:4}"
  env/bin/stressrnn run small.toml --out out --workers 1 >printed || { cat printed out/logs/*; exit 1; }
  [ "$(grep -c "$3" printed)" = 1 ] && [ -s out/report.html ] || { cat printed; exit 1; }
  env/bin/python -c "import stressrnn; stressrnn.examples.load('naive')"
  echo "$1 works: $(grep -o 'stressrnn .*; [^"]*' out/versions.json)"
}

compiled="Running on .* the compiled engine"
for way in ${*:-wheel sdist git no-compiler}; do
  case $way in
  wheel) # The first also gets NeuroGym, and with it the oldest NumPy, SciPy and Matplotlib.
    check "$way" "${pythons[0]}" "$compiled" "$(echo dist/*.whl)[neurogym]" pytest hypothesis
    env/bin/python -m pytest -p no:cacheprovider -W ignore "$root"/tests/test_{tasks,neurogym}.py -k "v0 or neurogym"
    for python in "${pythons[@]:1}"; do check "$way" "$python" "$compiled" dist/*.whl; done
    ;;
  sdist) for python in "${pythons[@]}"; do check "$way" "$python" "$compiled" dist/*.tar.gz; done ;;
  git) for python in "${pythons[@]}"; do check "$way" "$python" "$compiled" "git+file://$root"; done ;;
  no-compiler)
    tar -xzf dist/*.tar.gz  # a new path, or the build with a compiler would come from a cache
    CXX=/no/compiler check "$way" "${pythons[0]}" "is on the slower JAX engine" ./stressrnn-*/
    ;;
  *) echo "unknown way: $way" >&2 && exit 2 ;;
  esac
done
