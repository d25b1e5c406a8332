# What .ci/run and .ci/full share: running named steps, and counting them.
# shellcheck shell=bash

passed=0
failed=()
# shellcheck disable=SC2034 # For the Bazel commands of the scripts that source this one.
quiet=(--noshow_progress --test_summary=terse)

# step NAME COMMAND...: runs the command, unless the script was given other names.
step() {
  local name=$1 start=$SECONDS
  shift
  if ((${#chosen[@]} > 0)) && [[ " ${chosen[*]} " != *" $name "* ]]; then return; fi
  echo "== $name"
  if "$@"; then passed=$((passed + 1)); else failed+=("$name"); fi
  echo "== $name took $((SECONDS - start)) s"
}

finish() {
  echo "$passed passed, ${#failed[@]} failed${failed[*]:+: ${failed[*]}}"
  ((passed > 0 && ${#failed[@]} == 0))
}

chosen=("$@")
cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit
