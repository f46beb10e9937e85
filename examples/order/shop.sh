#!/bin/sh
# Stands in for a payment service, a warehouse and a carrier. Each effect is a line of the file `books`.
set -eu
touch books
if [ "$1" = find ]; then
  line=$(grep -n "$2" books | cut -d: -f1)
  if [ -n "$line" ]; then echo "{\"id\": $line}"; else echo null; fi
  exit
fi
if [ "$1" = ship ] && [ -e strike ]; then
  echo "the carrier is on strike" >&2
  exit 199 # Nothing was done.
fi
echo "$1 $2 $PERDURE_IDEMPOTENCY_KEY" >>books
if [ "$1" = charge ] && [ -e outage ]; then
  rm outage
  kill -9 $$ # The charge was made, and its reply is lost.
fi
echo "{\"id\": $(wc -l <books)}"
