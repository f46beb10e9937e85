#!/usr/bin/env bash
# check_coroutines.sh FILE...: finds the co_await statements that g++ 12 miscompiles.
# Run it from the project's root.
set -euo pipefail

# Prints FILE:LINE for each trap, and fails if the file does not compile.
traps_in() {
  local output
  if ! output=$(clang-query-19 -f scripts/coroutine_traps.query "$1" -- -x c++ -std=c++20 -w -I. \
    -DPERDURE_VERSION='""' -DPERDURE_SOURCE_DIR='""' 2>&1) || grep -qE '^[^ ]+: (fatal )?error:' <<<"$output"; then
    echo "$output" >&2
    return 1
  fi
  sed -nE 's/^(.*:[0-9]+):[0-9]+: note: "trap" binds here$/\1/p' <<<"$output" | sort -uV
}

# The check must find exactly the marked lines of its samples.
samples=scripts/coroutine_samples.txt
found=$(traps_in "$samples" | sed 's/.*://')
expected=$(grep -n '// trap$' "$samples" | cut -d: -f1)
if [[ $found != "$expected" ]]; then
  echo "The coroutine check is broken: in $samples it finds lines ${found//$'\n'/ }," \
    "not ${expected//$'\n'/ }" >&2
  exit 1
fi

status=0
for file in "$@"; do
  grep -q co_await "$file" || continue
  found=$(traps_in "$file")
  for place in $found; do
    echo "$place: g++ 12 miscompiles ?:, braces and capturing lambdas beside co_await; name a local first" >&2
    status=1
  done
done
exit "$status"
