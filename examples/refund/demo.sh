#!/usr/bin/env bash
# Runs refund.yaml in a scratch folder: the approval stops it, the file is edited, and a clear finishes it.
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp "$(dirname "$0")/refund.yaml" "$work"
cd "$work"
export PERDURE_DATA=$work/.perdure
touch refunds.log

say() { printf '\n== %s\n' "$*"; }

# Shows a command, runs it, and checks its exit code.
expect() {
  local wanted=$1 got=0
  shift
  printf '\n$ %s\n' "$*"
  "$@" || got=$?
  [ "$got" = "$wanted" ] || { echo "demo: that exited with $got, not $wanted" >&2 && exit 1; }
}

count_refunds() {
  local count
  count=$(wc -l <refunds.log)
  say "Refunds sent so far: $count"
  [ "$count" = "$1" ] || { echo "demo: there should be $1" >&2 && exit 1; }
}

say "The model in this demo is scripted: its answers are listed in refund.yaml. The tools are real processes."
say "An agent looks up an order, then asks for a refund that needs approval. Its three retries are not used."
expect 1 perdure run refund.yaml --run-id demo
count_refunds 0

say "We remove the approval from the file, and clear the task."
sed -i '/approval: always/d' refund.yaml
expect 0 perdure clear demo settle --yes
count_refunds 1

say "The first turn and the lookup were replayed. Only the answer that asked for the refund was asked again."
expect 0 perdure journal demo settle

say "Even clearing a task that succeeded sends no second refund: the recorded result is reused."
expect 0 perdure clear demo settle --yes
count_refunds 1
