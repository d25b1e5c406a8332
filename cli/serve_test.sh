#!/usr/bin/env bash
# `ksim serve` as a user runs it. conformance/probes checks what it answers.
set -euo pipefail
ksim=$PWD/$1
cd "$TEST_TMPDIR"
trap 'jobs -p | xargs -r kill' EXIT

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

refuses() {
  "$ksim" serve "${@:2}" >out 2>&1 && fail "serve ${*:2} succeeded"
  grep -qF -- "$1" out || fail "serve ${*:2} said: $(cat out)"
}

printf '\xef\xbb\xbfnum.partitions = 2 \r\n\r\n' >broker.properties
mkfifo address
"$ksim" serve --port 0 --brokers 2 --topic orders --properties broker.properties >address 2>log &
read -r servers <address
[[ $servers =~ ^127.0.0.1:([0-9]+),127.0.0.1:[0-9]+$ ]] || fail "it printed $servers"
port=${BASH_REMATCH[1]}

# Metadata, version 0, for all topics. The reply has "orders" and then the count of its partitions.
exec 3<>"/dev/tcp/127.0.0.1/$port"
printf '\0\0\0\x0e\0\x03\0\0\0\0\0\x01\0\0\0\0\0\0' >&3
printf '\xff\xff\xff\xff' >&3
[[ $(od -An -v -tx1 <&3 | tr -d ' \n') == *6f726465727300000002* ]] || fail "orders has not 2 partitions"
grep -q "claims -1 bytes" log || fail "a false length was logged as: $(cat log)"

refuses "port $port: Address already in use" --port "$port"
refuses "KEY=VALUE" --port 0 --set num.partitions
refuses "num.partitions" --port 0 --set num.partition=2
refuses "NAME[:PARTITIONS[:REPLICAS]]" --port 0 --topic orders:many
refuses "INVALID_REPLICATION_FACTOR" --port 0 --topic orders:1:3
refuses "missing.properties" --port 0 --properties missing.properties
refuses "1 to 1000 brokers" --port 0 --brokers 0

kill -INT %1
wait %1 || fail "Ctrl-C ended it with status $?"
