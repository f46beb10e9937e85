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

forbid "The engine does no I/O, has no threads or locks, and depends on no other layer" \
  "$include(boost/(asio|beast)|rocksdb/|curl/|spdlog/|(thread|mutex|shared_mutex|future)>|journal/|operators/|scheduler/)" \
  engine
forbid "The journal depends on the engine alone" "$include(operators/|scheduler/)" journal
forbid "Operators depend on the engine alone" "$include(rocksdb/|journal/|scheduler/)" operators
forbid "RocksDB and libpq stay behind the Store" "$include(rocksdb/|libpq)" scheduler
forbid "The installed headers include each other and the standard library alone" \
  '^ *# *include *("[^p]|"p[^e]|<[^>]*[./])' include
forbid "The library is built on the rest, and not the other way round" "$include(perdure/|scheduler/library/)" \
  engine journal operators scheduler --exclude-dir=library
forbid "The product includes no test code" "$include(tests/|gtest/)" engine journal operators scheduler
forbid "Includes start at the project's root" "$include\\.\\.?/" engine journal operators scheduler tests
forbid "The engine reads no clock: time is one of its inputs" \
  "$code(_clock::now|\\b(clock_gettime|gettimeofday|timespec_get) *\\(|\\btime *\\( *(nullptr|NULL|0|&))" engine
forbid "Boost.JSON's parser and serializer change values: use engine/base/json.hpp" \
  "${include}boost/json(/(parse|parser|stream_parser|serialize|serializer))?\\.hpp|$code\\bjson::(parse|parser|stream_parser|serialize|serializer)\\b" \
  engine journal operators scheduler tests
exit "$status"
