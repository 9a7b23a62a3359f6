#!/usr/bin/env bash
# Adds XLA's GPU compiler to .venv (or $VENV), for `train --dry-run --target` and for the tests.
# It needs Linux, but no GPU. It goes into a folder of its own, where only a plan looks for it:
# beside JAX it would print an error at every start on a machine with no GPU.
set -euo pipefail
case ${1:-} in -*) sed -n '2,4s/^# //p' "$0"; exit ;; esac
cd "$(dirname "$0")/.."
venv=${VENV:-.venv}
[[ -x $venv/bin/python ]] || { echo "There is no $venv: run launch/local.sh or launch/test.sh first." >&2; exit 2; }
version=$("$venv/bin/python" -c 'import importlib.metadata as m; print(m.version("jaxlib"))')
folder=$venv/gpu-compiler
[[ ! -e $folder/installed-$version ]] || exit 0
rm -rf "$folder"
"$venv/bin/python" -m pip install --quiet --disable-pip-version-check --no-deps --target "$folder" \
  "jax-cuda12-pjrt==$version" "jax-cuda12-plugin==$version" \
  nvidia-cuda-nvcc-cu12 nvidia-cuda-runtime-cu12 nvidia-nvjitlink-cu12
touch "$folder/installed-$version"
