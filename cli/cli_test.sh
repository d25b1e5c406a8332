#!/usr/bin/env bash
# The ksim program as a user runs it: its traces, and its answers to bad arguments.
set -euo pipefail
ksim=$PWD/$1
cd "$TEST_TMPDIR"

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

refuses() {
  local expected=$1 status=0
  shift
  "$ksim" "$@" >out 2>&1 || status=$?
  [[ $status == 2 ]] || fail "ksim $* exited with $status"
  grep -qF -- "$expected" out || fail "ksim $* said: $(cat out)"
}

"$ksim" demo --seed 7 --trace first >/dev/null
mkdir elsewhere
BUILD_WORKING_DIRECTORY=elsewhere "$ksim" demo --seed 7 --trace second >/dev/null
cmp first elsewhere/second || fail "one seed gave two traces"

# Not only other times: another order of events.
"$ksim" demo --seed 8 --trace other >/dev/null
[[ $(grep -o '"event":"[a-z_]*"' first) != "$(grep -o '"event":"[a-z_]*"' other)" ]] ||
  fail "two seeds gave one order of events"

refuses "a seed is a whole number" demo --seed -1
refuses "cannot write missing/trace: No such file" demo --trace missing/trace
refuses "--sede" demo --sede 1
refuses "demo"

"$ksim" report first >/dev/null
grep -q '"event":"fault"' first.html || fail "the page lacks the trace"
sed '5s/}$//' first >damaged
refuses "damaged:5: this line is no JSON object" report damaged
[[ ! -e damaged.html ]] || fail "a damaged trace left a page"
refuses "cannot read missing: No such file" report missing
refuses "would replace the trace" report first --output ./first
