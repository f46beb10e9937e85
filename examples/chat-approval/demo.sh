#!/usr/bin/env bash
# Runs a daemon, a stand-in chat and the bridge on loopback. The chat is asked about a refund, and answers.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
started=()
trap 'kill "${started[@]}" || true; wait; rm -rf "$work"' EXIT
cd "$work"
mkdir dags
cp "$here/refund.yaml" dags
touch dags/refunds.log
unset PERDURE_SERVER PERDURE_TOKEN
export PERDURE_DATA=$work/.perdure CHAT_TOKEN=demo-only CHAT_APPROVERS=ana,bo no_proxy=127.0.0.1

say() { printf '\n== %s\n' "$*"; }

# Starts a program in the background, with its output in NAME.out and NAME.err.
start() {
  local name=$1
  shift
  touch "$name.out" "$name.err"
  "$@" >"$name.out" 2>"$name.err" &
  started+=($!)
}

# Waits for text that matches to appear in a file, and prints it.
await() {
  for _ in $(seq 1200); do
    grep -m1 -o -- "$1" "$2" && return
    sleep 0.05
  done
  echo "demo: $1 never appeared in $2" >&2 && tail ./*.err >&2 && exit 1
}

type_in_chat() {
  printf '<%s> /perdure %s\n' "$1" "$2"
  python3 "$here/chat.py" say "$bridge" "$1" "$2"
}

url='http://127.0.0.1:[0-9]*'
start chat python3 "$here/chat.py" serve
hook=$(await "$url/hook" chat.out)
start daemon env CHAT_HOOK="$hook" perdure serve --dags dags --listen 127.0.0.1:0
server=$(await "$url" daemon.err)
token=$(perdure token create chat --role approver 2>token.err)
start bridge env PERDURE_SERVER="$server" PERDURE_TOKEN="$token" python3 "$here/bridge.py" 0
bridge=$(await "$url" bridge.out)

say "The model in this demo is scripted, and chat.py stands in for the chat. The agent wants to refund 850."
perdure trigger refund --run-id demo >trigger.out
await '.*needs approval.*' chat.out
say "Refunds sent so far: $(wc -l <dags/refunds.log)"

say "Someone who may not answer tries. Then Ana approves, and Bo comes too late."
type_in_chat eve "approve demo-i1"
type_in_chat ana "approve demo-i1 the parcel was lost"
type_in_chat bo "reject demo-i1"
await '.*succeeded' chat.out
say "Refunds sent so far: $(wc -l <dags/refunds.log)"

say "The journal has the token that answered, and the person that it answered for."
perdure journal demo settle
