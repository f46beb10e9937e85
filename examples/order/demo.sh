#!/usr/bin/env bash
# An order whose charge loses its reply and whose shipping fails. It is checked, undone and retried.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
cp "$here/order.yaml" "$here/shop.sh" .
unset PERDURE_SERVER PERDURE_TOKEN PERDURE_STORE
export PERDURE_DATA=$work/.perdure

say() { printf '\n== %s\n' "$*"; }
books() { say "The books: $(cut -d' ' -f1 books | xargs)"; }

say "The payment service will lose its reply, and the carrier is on strike."
touch outage strike
perdure run order.yaml --run-id demo || [[ $? == 1 ]]
books

say "The strike is over. A retry would do this:"
rm strike
perdure retry demo --dry-run
perdure retry demo
books
