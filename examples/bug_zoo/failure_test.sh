#!/usr/bin/env bash
# What a user meets when KSIM_EXPLORE fails: the report, the files, the replay, and the shards.
set -euo pipefail
zoo=$1
export TEST_UNDECLARED_OUTPUTS_DIR=$TEST_TMPDIR
unset XML_OUTPUT_FILE TEST_TARGET KSIM_SEEDS
bug=OffsetsOutsideTheTransaction

# expect STATUS PATTERN COMMAND...
expect() {
  local status=0
  "${@:3}" >"$TEST_TMPDIR/said" 2>&1 || status=$?
  [[ $status == "$1" ]] && grep -Eq -- "$2" "$TEST_TMPDIR/said" && return
  echo "expected status $1 and \"$2\" from ${*:3}, but got $status and:" && cat "$TEST_TMPDIR/said"
  return 1
}

export GTEST_ALSO_RUN_DISABLED_TESTS=1
expect 1 'Broken promise: no-duplicate' "$zoo" --gtest_filter=DISABLED_Show.$bug
replay=$(grep -A1 'To replay it' "$TEST_TMPDIR/said" | tail -1)
saved=$TEST_TMPDIR/DISABLED_Show.$bug
grep -q '"event":"violation"' "$saved.html"
cp "$saved.jsonl" "$TEST_TMPDIR/searched"
expect 1 'Broken promise: no-duplicate' bash -c "$replay"
cmp "$saved.jsonl" "$TEST_TMPDIR/searched"
expect 1 'Broken promise: no-duplicate' env KSIM_REPLAY="$saved.ksim" "$zoo" --gtest_filter=DISABLED_Show.$bug

expect 0 '^3 runs' env KSIM_SEEDS=11..13 "$zoo" --gtest_filter=Twin.$bug
expect 1 'KSIM_SEEDS is "9..2", but must be' env KSIM_SEEDS=9..2 "$zoo" --gtest_filter=Twin.$bug
expect 1 'KSIM_BUDGET is "5", but must be' env KSIM_BUDGET=5 "$zoo" --gtest_filter=Twin.$bug
sharded=(env KSIM_SEEDS=5 TEST_TOTAL_SHARDS=2 GTEST_TOTAL_SHARDS=2)
expect 0 '^3 runs' "${sharded[@]}" GTEST_SHARD_INDEX=0 "$zoo" --gtest_filter="Twin.$bug*"
expect 0 '^2 runs' "${sharded[@]}" GTEST_SHARD_INDEX=1 "$zoo" --gtest_filter="Twin.$bug*"

# A leader of a moment writes over a batch, and its successor brings the batch back: no alarm.
expect 0 'PASSED' env KSIM_REPLAY='ksim 1
seed 739
stall broker-2 at 45.016s, for 10s
move the leader of orders/1 after Fetch number 183 from orders-handler' \
  "$zoo" --gtest_filter=Twin.LateEndTxnTearsTheNext
