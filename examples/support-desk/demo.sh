#!/usr/bin/env bash
# Runs a daemon and the stand-ins on loopback, and takes two tickets of one customer to their end.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
started=()
trap 'kill "${started[@]}" || true; wait; rm -rf "$work"' EXIT
cd "$work"
mkdir dags
cp "$here/desk.yaml" dags
touch outside.log daemon.log
unset PERDURE_SERVER PERDURE_TOKEN PERDURE_STORE
export PERDURE_DATA=$work/.perdure no_proxy=127.0.0.1
export DESK_HOOK=whsec_b25seSBmb3IgdGhlIGRlbW8= PAYMENTS_HOOK=whsec_only_for_the_demo

say() { printf '\n== %s\n' "$*"; }
outside() { python3 "$here/outside.py" "$1" "$server" "${@:2}"; }

# Waits until a command prints text that matches, and prints that.
await() {
  for _ in $(seq 1200); do
    grep -m1 -o -- "$1" <<<"$("${@:2}")" && return
    sleep 0.05
  done
  echo "demo: $1 never appeared" >&2 && tail ./*.log >&2 && exit 1
}

approve_as() {
  local token
  token=$(perdure token create "$1" --role approver 2>/dev/null)
  PERDURE_SERVER=$server PERDURE_TOKEN=$token perdure approve "$2" >/dev/null || [[ $? == 3 ]]
}

url='http://127.0.0.1:[0-9]*'
python3 "$here/outside.py" serve >outside.log &
started+=($!)
DESK_URL=$(await "$url" cat outside.log)
export DESK_URL PAYMENTS_URL=$DESK_URL
perdure serve --dags dags --listen 127.0.0.1:0 2>daemon.log &
started+=($!)
server=$(await "$url" cat daemon.log)

say "The model in this demo is scripted. Kim opens two tickets, and the desk delivers the first one twice."
outside open T-1 kim 17 850
outside open T-1 kim 17 850
outside open T-2 kim 18 20
await 'POST /messages.*T-1.*' cat outside.log
perdure runs

say "Kim replies. A refund of 850 needs two approvers."
outside reply T-1 "It never came."
interrupt=$(await 'desk-ticket-[0-9a-f]*-i1' perdure inbox)
approve_as ana "$interrupt"
say "Ana has approved. Refunds sent so far: $(grep -c /refunds outside.log)"
approve_as bo "$interrupt"
await 'POST /refunds.*T-1.*' cat outside.log

say "So has Bo. The payment service confirms the refund, and only then does the second ticket begin."
outside confirm T-1
await 'PUT /tickets/T-1.*' cat outside.log
await 'POST /messages.*T-2.*' cat outside.log
outside reply T-2 "It is broken."
await 'POST /refunds.*T-2.*' cat outside.log
outside confirm T-2
await 'PUT /tickets/T-2.*' cat outside.log

say "Both are closed. Refunds sent so far: $(grep -c /refunds outside.log)"
perdure deliveries
