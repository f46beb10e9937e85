# shellcheck shell=bash
# Commands of dev that have parts. The part PART of COMMAND is the function COMMAND_PART.

# check_parts COMMAND 'KNOWN...' [PART...]
check_parts() {
  local command=$1 known=$2 part
  shift 2
  for part in "$@"; do
    if [[ " $known " != *" $part "* ]]; then
      echo "dev: $command has no part \"$part\"; choose from: $known" >&2
      exit 2
    fi
  done
}

# run_parts COMMAND PART...: runs every part, even after one has failed.
run_parts() {
  local command=$1 part status failed=()
  shift
  for part in "$@"; do
    echo "== $command $part"
    # Not `if` or `||`, which would switch errexit off inside the part.
    set +e
    (
      set -e
      "${command}_$part"
    )
    status=$?
    set -e
    ((status == 0)) || failed+=("$part")
  done
  ((${#failed[@]} > 0)) || return 0
  echo "dev: $command failed: ${failed[*]}" >&2
  exit 1
}
