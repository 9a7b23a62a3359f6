#!/usr/bin/env bash
# shellcheck disable=SC2034
set -euo pipefail
# shellcheck source=launch/_options.sh
source "$(dirname "$0")/_options.sh"
# shellcheck source=launch/_cloud.sh
source "$(dirname "$0")/_cloud.sh"

accelerator=tpu extra=tpu
zone="" project="" spot="" type=v5litepod-8 version=v2-alpha-tpuv5-lite worker=all

usage() {
  cat <<END
Usage: launch/tpu.sh SUBCOMMAND NAME --zone ZONE [OPTIONS] [-- ARGUMENTS]
Runs algebra-jax on a Cloud TPU VM or pod slice. On a pod, give it a gs:// work directory.

$(subcommands)
  --type TYPE        the accelerator type to create ($type)
  --version VERSION  its runtime version ($version)
  --worker N         whose logs to follow ($worker)
END
}

tpu() { perform gcloud compute tpus tpu-vm "$@" "${where[@]}"; }
create() { tpu create "$name" "--accelerator-type=$type" "--version=$version" ${spot:+--spot}; }
delete() { tpu delete "$name"; }
upload() { tpu scp "$1" "$name:" --worker=all; }
remote() { tpu ssh "$name" "--worker=$1" "--command=$2"; }

read_options "zone project type version worker" spot "$@"
dispatch
