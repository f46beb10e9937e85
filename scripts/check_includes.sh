#!/usr/bin/env bash
# Checks the architecture's rules that a search can see. Run it from the project's root.
set -euo pipefail
status=0

# forbid WHY PATTERN FOLDER...
forbid() {
  local found result=0
  found=$(grep -rnE --include='*.cpp' --include='*.hpp' -e "$2" "${@:3}") || result=$?
  ((result != 1)) || return 0
  printf '%s:\n%s\n' "$1" "$found" >&2
  status=1
}

include='^ *# *include *[<"]'
code='^([^/]|/[^/])*'  # Up to a line's comment.

# Each folder may include those before it, so no two include each other.
folders=(
  engine/{base,expression,schema,schedule,content,dag,calls,records,state,replay,workers,commands}
  journal journal/{memory,rocksdb,postgres}
  operators operators/{secrets,process,http,models,mcp,live}
  scheduler/{http,coordination,runtime,views,commands,services/folder,services/notify,services,services/jobs}
  scheduler/{services/triggers,services/maintenance,web,api,workers,host,cli,library}
)
grep -rE --include='*.cpp' --include='*.hpp' '^#include "' engine journal operators scheduler |
  awk -F ':#include "' -v order="perdure ${folders[*]}" '
    function folder(path) { sub("/[^/]*$", "", path); return path }
    BEGIN { for (count = split(order, names, " "); count > 0; count--) rank[names[count]] = count }
    !(folder($1) in rank) { print $1 ": add its folder to the order in scripts/check_includes.sh"; bad = 1; next }
    rank[folder($2)] > rank[folder($1)] { print $1 " includes \"" $2 ", from a later folder"; bad = 1 }
    END { exit bad }' >&2 || status=1

forbid "The engine does no I/O, and has no threads or locks" \
  "$include(boost/(asio|beast)|rocksdb/|curl/|spdlog/|(thread|mutex|shared_mutex|future)>)" engine
forbid "Only the rules of replay withdraw steps: use engine/replay/withdrawals.hpp" \
  "${include}engine/replay/supersede" engine scheduler --exclude-dir=replay
forbid "Operators depend on the engine alone" "$include(rocksdb/|journal/)" operators
forbid "RocksDB and libpq stay behind the Store" "$include(rocksdb/|libpq)" scheduler
forbid "The installed headers include each other and the standard library alone" \
  '^ *# *include *("[^p]|"p[^e]|<[^>]*[./])' include
forbid "The library is built on the rest, and not the other way round" "${include}perdure/" \
  engine journal operators scheduler --exclude-dir=library
forbid "The product includes no test code" "$include(tests/|gtest/)" engine journal operators scheduler
forbid "Includes start at the project's root" "$include\\.\\.?/" engine journal operators scheduler tests
forbid "The engine reads no clock: time is one of its inputs" \
  "$code(_clock::now|\\b(clock_gettime|gettimeofday|timespec_get) *\\(|\\btime *\\( *(nullptr|NULL|0|&))" engine
forbid "Boost.JSON's parser and serializer change values: use engine/base/json.hpp" \
  "${include}boost/json(/(parse|parser|stream_parser|serialize|serializer))?\\.hpp|$code\\bjson::(parse|parser|stream_parser|serialize|serializer)\\b" \
  engine journal operators scheduler tests
exit "$status"
