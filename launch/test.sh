#!/usr/bin/env bash
# Installs into .venv (or $VENV) and runs the tests. Arguments go to pytest.
set -euo pipefail
# shellcheck source=launch/_venv.sh
source "$(dirname "$0")/_venv.sh"
enter_environment dev
exec python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile "$@"
