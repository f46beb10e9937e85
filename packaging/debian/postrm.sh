#!/bin/sh
# Even a purge leaves the DAG files, the journal and the user who owns it: the journal is what stops a
# finished call from being made again.
set -e
if [ "$1" = purge ]; then
  rm -f /etc/perdure/env /etc/systemd/system/multi-user.target.wants/perdure.service
  [ ! -d /var/lib/perdure ] || echo "perdure: the journal in /var/lib/perdure was kept"
fi
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload || true
fi
