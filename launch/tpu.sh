#!/usr/bin/env bash
# shellcheck disable=SC2034
set -euo pipefail
# shellcheck source=launch/_options.sh
source "$(dirname "$0")/_options.sh"
# shellcheck source=launch/_cloud.sh
source "$(dirname "$0")/_cloud.sh"
# shellcheck source=launch/_resume.sh
source "$(dirname "$0")/_resume.sh"

accelerator=tpu extra=tpu
type=v5litepod-8 version="" worker=all

usage() {
  cat <<END
Usage: launch/tpu.sh SUBCOMMAND NAME --zone ZONE [OPTIONS] [-- ARGUMENTS]
Runs algebra-jax on a Cloud TPU VM or pod slice. On a pod, give it a gs:// work directory.

$(subcommands)
  --type TYPE        the accelerator type to create ($type)
  --version VERSION  its runtime version (the one for that type)
  --worker N         whose logs to follow ($worker)
END
}

tpu() { perform gcloud compute tpus tpu-vm "$@" "${where[@]}"; }
runtime() {
  case $type in
    v6e-*) echo v2-alpha-tpuv6e ;;
    v5litepod-* | v5e-*) echo v2-alpha-tpuv5-lite ;;
    v5p-*) echo v2-alpha-tpuv5 ;;
    v[234]-*) echo tpu-ubuntu2204-base ;;
    *) fail "give --version for the type $type" ;;
  esac
}
# gcloud copies to several workers only if its key is in ssh-agent. Find that out before paying.
require_key() {
  local size=${type##*-}
  [[ $dry_run || ! $size =~ ^[0-9]+$ ]] || ((size <= 8)) || ssh-add -l >/dev/null 2>&1 ||
    fail "a pod needs your key in ssh-agent: run ssh-add ~/.ssh/google_compute_engine"
}
create() {
  require_key
  version=${version:-$(runtime)} || exit
  tpu create "$name" "--accelerator-type=$type" "--version=$version" ${spot:+--spot}
}
delete() { tpu delete "$name"; }
upload() { tpu scp "$1" "$name:" --worker=all; }
remote() { tpu ssh "$name" "--worker=$1" "--command=$2"; }

# A spot TPU cannot be started again: it is deleted and made anew, and its disk is lost.
revive() {
  local state
  [[ $(workdir_of_command) == gs://* ]] || fail "resume needs a gs:// --workdir, after --"
  # Unlike `describe`, `list` tells an absent machine from a request that failed.
  state=$(tpu list "--filter=name~'(^|/)$name\$'" "--format=value(state)") || return 1
  if [[ $dry_run ]]; then echo "$state" && state=PREEMPTED; fi
  case $state in
    PREEMPTED | TERMINATED) tpu delete "$name" --quiet && create && set_up_and_run ;;
    "") create && set_up_and_run ;;
    READY) carry_on ;;
    *) echo "The TPU is $state." ;;
  esac
}
stop_paying() {
  echo "Deleting the TPU. The run's checkpoints stay in its bucket." >&2
  tpu delete "$name" --quiet
}

read_options "$cloud_options type version worker" "$cloud_switches" "$@"
dispatch
