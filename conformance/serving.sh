# For scripts that test `ksim serve`. Sourcing it moves to the repository's root and builds ksim.
# shellcheck shell=bash

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit
./bazelw build --noshow_progress //:ksim
scratch=$(mktemp -d)
export PYTHONDONTWRITEBYTECODE=1
trap 'jobs -p | xargs -r kill 2>/dev/null; wait; rm -r "$scratch"' EXIT

# serve FLAGS...: starts a server on free ports, for as long as the script runs, and sets `servers`.
serve() {
  local address
  address=$(mktemp -u -p "$scratch")
  mkfifo "$address"
  bazel-bin/cli/ksim serve --port 0 "$@" >"$address" &
  # shellcheck disable=SC2034
  read -r servers <"$address"
}
