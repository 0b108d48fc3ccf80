#!/usr/bin/env bash
# Installs riskcert in clean environments, from the wheel and from git, with and without the extras, and uses it there.
set -euo pipefail
checkout="$(cd "$(dirname "$0")/.." && pwd)"
work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT
cd "$work"
cp "$checkout/examples/digits_results.csv" results.csv

main_job() {
  env/bin/riskcert select results.csv --scores --out certificate.json --report report.html >/dev/null
  env/bin/riskcert verify certificate.json --data results.csv >/dev/null
}

context_tree='from riskcert.sequences import ContextTreeMixture; ContextTreeMixture().update(b"abc")'

python3 -m venv tools
tools/bin/pip wheel --quiet --no-deps --wheel-dir wheels "$checkout"

for source in "file://$(echo "$work"/wheels/*.whl)" "git+file://localhost$checkout"; do
  python3 -m venv --clear env
  env/bin/pip install --quiet --no-compile "riskcert @ $source"
  main_job
  env/bin/riskcert fit results.csv --target tree_depth3 --out model >/dev/null
  env/bin/riskcert predict model results.csv >/dev/null
  advice="$(env/bin/python -c 'import riskcert.torch' 2>&1 || true)"
  [[ "$advice" == *"pip install"* ]]
  env/bin/python -c 'from riskcert.sequences import Hedge; Hedge(2).update([0, 1])'
  advice="$(env/bin/python -c "$context_tree" 2>&1 || true)"
  [[ "$advice" == *"pip install numba"* ]]

  env/bin/pip install --quiet --no-compile torch==2.13.0
  env/bin/pip install --quiet --no-compile "riskcert[dask,sequences,torch] @ $source"
  main_job
  env/bin/python -c 'import dask.array as da, riskcert as rc, riskcert.torch; rc.select(losses=da.zeros((99, 3)))'
  env/bin/python -c "$context_tree"
  echo "Works from $source"
done
