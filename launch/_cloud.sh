# shellcheck shell=bash disable=SC2016,SC2034,SC2154
# What tpu.sh and gpu.sh share. Each defines create, delete, upload FILE, remote WORKER COMMAND,
# $accelerator and $extra. Single-quoted variables are meant for the remote shell.

checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# `launch/test.sh --jax 0.12` has passed with these on a CPU, with and without `-m slow`.
tested=(jax==0.12.2 flax==0.12.12 optax==0.2.9 orbax-checkpoint==0.12.13)
# After a restart, some other process may have the number in run.pid.
is_live='grep -qsa algebra-jax "/proc/$(cat run.pid 2>/dev/null)/cmdline" && test -s run.pid'
zone="" project="" spot="" workdir="" watch="" poll=60 retries=3
cloud_options="zone project workdir poll retries" cloud_switches="spot watch"

subcommands() {
  cat <<'END'
  create   rent the machine: this costs money until you delete it
  copy     send this checkout, with its uncommitted changes, to every worker
  install  set up Python, Singular and the package on every worker, and run `algebra-jax doctor`
  run      start `algebra-jax ARGUMENTS` on every worker, detached: run NAME -- ARGUMENTS
  resume   if a spot machine was taken away or is absent, get it back and run: resume NAME -- ARGUMENTS
  logs     follow the output of the run
  stop     ask the run to save and exit
  delete   give the machine back, with everything on its disk

  --zone ZONE        required
  --project PROJECT  gcloud's own default if absent
  --spot             create on spot capacity, which can be taken away
  --workdir DIR      where `install` tries a checkpoint (the --workdir among the ARGUMENTS)
  --watch            resume again and again, until the run ends
  --poll SECONDS     how often --watch looks (60)
  --retries N        after this many failed set-ups in a row, --watch stops paying and ends (3)
  --dry-run          print the commands, and run none
END
}

copy() {
  local folder file
  folder=$(mktemp -d)
  # shellcheck disable=SC2064
  trap "rm -rf $(quoted "$folder")" EXIT
  git -C "$checkout" describe --always --dirty --abbrev=40 --exclude='*' >"$folder/.commit" ||
    fail "copy needs a git checkout"
  git -C "$checkout" ls-files -z --cached --others --exclude-standard |
    while IFS= read -r -d '' file; do
      if [[ -e $checkout/$file ]]; then printf '%s\0' "$file"; fi
    done | tar -cf "$folder/algebra_jax.tar" -C "$checkout" --null -T -
  tar -rf "$folder/algebra_jax.tar" -C "$folder" .commit
  upload "$folder/algebra_jax.tar" || return
  remote all 'mkdir -p algebra-jax && tar -xf algebra_jax.tar -C algebra-jax'
}

# The value of --workdir among the arguments for algebra-jax.
workdir_of_command() {
  local word before=""
  for word in ${command[@]+"${command[@]}"}; do
    if [[ $word == --workdir=* ]]; then echo "${word#*=}"; fi
    if [[ $before == --workdir ]]; then echo "$word"; fi
    before=$word
  done
}

install() {
  local check=(.venv/bin/algebra-jax doctor "--accelerator=$accelerator")
  workdir=${workdir:-$(workdir_of_command)}
  if [[ $workdir ]]; then check+=("--workdir=$workdir"); fi
  if [[ $accelerator == tpu ]]; then check+=(--distributed); fi
  # Unattended upgrades hold apt's lock on a new machine.
  # These images may carry a Python older than 3.11, so uv fetches its own.
  remote all 'apt="sudo apt-get -q -o DPkg::Lock::Timeout=600" && $apt update &&
$apt install -y --no-install-recommends python3-venv singular-ui singular-modules &&
python3 -m venv .uv && .uv/bin/pip install -q uv && cd algebra-jax &&
../.uv/bin/uv venv --allow-existing --python 3.12 .venv &&
../.uv/bin/uv pip install --python .venv --editable '"$(quoted ".[$extra,gcs]" "${tested[@]}")" &&
    remote all "cd algebra-jax && $(quoted "${check[@]}")"
}

run() {
  ((${#command[@]})) || fail "run needs arguments for algebra-jax, after --"
  require_accelerator "$accelerator"
  if [[ $accelerator == tpu && ${command[0]} =~ ^(train|sweep|evaluate|doctor)$ &&
    ${command[*]} != *--distributed* ]]; then
    command+=(--distributed)
  fi
  remote all 'cd algebra-jax || exit
if '"$is_live"'; then echo "A run is live: stop it first." >&2; exit 1; fi
rm -f run.status
nohup sh -c '"$(quoted '"$@" & echo $! >run.pid; wait $!; echo $? >run.status')"' sh \
  .venv/bin/algebra-jax '"$(quoted "${command[@]}")"' >>run.log 2>&1 </dev/null &'
}

dispatch() {
  ((${#words[@]} == 2)) || fail "give a subcommand and the machine's name"
  name=${words[1]}
  [[ $name =~ ^[a-z][-a-z0-9]*$ ]] || fail "a name holds lower-case letters, digits and hyphens"
  [[ $zone ]] || fail "--zone is required"
  where=("--zone=$zone" ${project:+"--project=$project"})
  case ${words[0]} in
    create | copy | install | run | resume | delete) "${words[0]}" ;;
    logs) remote "${worker:-all}" 'tail -n 100 -F algebra-jax/run.log' ;;
    stop) remote all 'kill -TERM "$(cat algebra-jax/run.pid)"' ;;
    *) fail "unknown subcommand ${words[0]}" ;;
  esac
}
