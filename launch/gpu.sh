#!/usr/bin/env bash
# shellcheck disable=SC2034
set -euo pipefail
# shellcheck source=launch/_options.sh
source "$(dirname "$0")/_options.sh"
# shellcheck source=launch/_cloud.sh
source "$(dirname "$0")/_cloud.sh"

accelerator=gpu extra=cuda
zone="" project="" spot="" type=a2-highgpu-1g disk=200GB
image_family=ubuntu-accelerator-2404-amd64-with-nvidia-580
image_project=ubuntu-os-accelerator-images

usage() {
  cat <<END
Usage: launch/gpu.sh SUBCOMMAND NAME --zone ZONE [OPTIONS] [-- ARGUMENTS]
Runs algebra-jax on a Compute Engine VM with GPUs.

$(subcommands)
  --type TYPE        a machine type that comes with GPUs ($type)
  --disk SIZE        the boot disk ($disk)
  --image-family F   an image with NVIDIA's driver ($image_family)
  --image-project P  that image's project ($image_project)
END
}

compute() { perform gcloud compute "$@" "${where[@]}"; }
create() {
  compute instances create "$name" "--machine-type=$type" "--boot-disk-size=$disk" \
    "--image-family=$image_family" "--image-project=$image_project" \
    --maintenance-policy=TERMINATE --scopes=default,storage-rw \
    ${spot:+--provisioning-model=SPOT --instance-termination-action=STOP}
}
delete() { compute instances delete "$name"; }
upload() { compute scp "$1" "$name:"; }
remote() { compute ssh "$name" "--command=$2"; }

read_options "zone project type disk image-family image-project" spot "$@"
dispatch
