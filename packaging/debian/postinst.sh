#!/bin/sh
# The service is neither enabled nor started. An upgrade restarts one that is running.
set -e
[ "$1" = configure ] || exit 0

getent group perdure >/dev/null || groupadd --system perdure
getent passwd perdure >/dev/null ||
  useradd --system --gid perdure --home-dir /var/lib/perdure --no-create-home --shell /usr/sbin/nologin \
    --comment "Perdure scheduler" perdure
[ -e /etc/perdure/env ] || install -m 0640 -o root -g perdure /dev/null /etc/perdure/env

if [ -d /run/systemd/system ]; then
  systemctl daemon-reload || true
  [ -z "$2" ] || systemctl try-restart perdure.service || true
fi
