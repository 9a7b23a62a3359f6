# shellcheck shell=bash disable=SC2016,SC2154
# `resume` for tpu.sh and gpu.sh. Each defines revive, which looks at the machine and does what is
# needed, and stop_paying. Single-quoted variables are meant for the remote shell.

SET_UP_FAILED=70 # what revive returns if it has a machine, and cannot make the run start on it
MOST_WAITS=120   # polls in a row that get no machine, or no answer from it

set_up_and_run() { { copy && install && run; } || return $SET_UP_FAILED; }

# For a machine that is up.
carry_on() {
  local found
  found=$(remote 0 'cd algebra-jax 2>/dev/null && test -e run.pid || { echo bare; exit; }
'"$is_live"' && echo live || cat run.status 2>/dev/null || echo 143') || return 1
  if [[ $dry_run ]]; then echo "$found" && found=143; fi
  case $found in
    live) ;;
    bare) set_up_and_run ;;
    137 | 143) run || return $SET_UP_FAILED ;; # A signal stopped it, and the disk stayed.
    [0-9]*)
      echo "The run ended with status $found. The machine costs money until you delete it."
      exit "$found"
      ;;
  esac
}

resume() {
  ((${#command[@]})) || fail "resume needs arguments for algebra-jax, after --"
  [[ "$poll $retries" =~ ^[0-9]+\ [1-9][0-9]*$ ]] || fail "--poll and --retries take whole numbers"
  # shellcheck disable=SC2034
  spot=yes
  [[ $watch && -z $dry_run ]] || { revive; return; }
  local status failures=0 waits=0
  while :; do
    status=0
    revive || status=$?
    case $status in
      0) failures=0 waits=0 ;;
      "$SET_UP_FAILED")
        echo "The set-up failed: the cause is above ($((failures + 1)) of $retries tries)." >&2
        ((++failures < retries)) || { stop_paying; exit 1; }
        ;;
      *)
        echo "gcloud failed: the cause is above. Trying again in $poll s." >&2
        ((++waits < MOST_WAITS)) || fail "giving up. If $name exists, it costs money until you delete it"
        ;;
    esac
    sleep "$poll"
  done
}
