#!/usr/bin/env bash
# A PostgreSQL server for tests, on loopback and with the settings that it ships with.
#
#   postgres.sh start FOLDER   Makes it if need be, in a folder that others can enter. Prints a URL without a database
#   postgres.sh stop FOLDER [fast|immediate]
set -euo pipefail
(($# >= 2)) || { sed -n 's/^#   //p' "$0" >&2 && exit 2; }
folder=$(readlink -f "$2")
programs=$(dirname "$(find /usr/lib/postgresql -name pg_ctl | sort -V | tail -1)")
as_owner=()
cd /
if ((EUID == 0)); then  # It refuses to run as root.
  chown postgres "$folder"
  as_owner=(setpriv --reuid postgres --regid postgres --clear-groups)
fi

if [[ $1 == stop ]]; then
  [[ ! -f $folder/data/postmaster.pid ]] || "${as_owner[@]}" "$programs/pg_ctl" stop -s -D "$folder/data" -m "${3:-fast}"
  exit
fi
if [[ ! -d $folder/data ]]; then
  "${as_owner[@]}" "$programs/initdb" -D "$folder/data" -U tests -A trust -E UTF8 --locale C >/dev/null
  # Below the ports that the system hands out, so that no client takes it while the server is down.
  until port=$((20000 + RANDOM % 12000)) && ! (: <"/dev/tcp/127.0.0.1/$port") 2>/dev/null; do :; done
  echo "$port" >"$folder/port"
fi
port=$(<"$folder/port")
"${as_owner[@]}" "$programs/pg_ctl" start -s -D "$folder/data" -l "$folder/log" -o "-h 127.0.0.1 -p $port -k ''" </dev/null >&2
echo "postgresql://tests@127.0.0.1:$port"
