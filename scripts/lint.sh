# shellcheck shell=bash
# The parts of `dev lint`, quickest first, and `dev format`.

LINT_PARTS=(format includes names shell python javascript tidy sanitize threads)
PRETTIER_FILES=(scheduler/web eslint.config.mjs)

# The project's files whose names match any of the patterns, committed or not, each ended by a NUL.
project_files() {
  local pattern tests=(-false)
  for pattern in "$@"; do tests+=(-o -name "$pattern"); done
  find . -type d \( -path ./build -o -name node_modules -o -name '.?*' ! -name .ci \) -prune \
    -o -type f \( "${tests[@]}" \) -print0
}

format_sources() {
  need_packages clang-format-19
  need_python_tools
  project_files '*.cpp' '*.hpp' | xargs -0 clang-format-19 -i
  "$VENV/bin/ruff" check --quiet --select I --fix
  "$VENV/bin/ruff" format --quiet
  need_npm_packages .
  node_modules/.bin/prettier --log-level warn --write "${PRETTIER_FILES[@]}"
}

lint_format() {
  need_packages clang-format-19
  project_files '*.cpp' '*.hpp' | xargs -0 clang-format-19 --dry-run --Werror
}

lint_includes() {
  scripts/check_includes.sh
}

# The linker silently mixes two types of one name. The installed headers have one namespace, and all other
# code shares another.
lint_names() {
  local twice
  twice=$(
    project_files '*.hpp' | grep -zv '^./include/' | types_defined_twice
    project_files '*.hpp' | grep -z '^./include/' | types_defined_twice
  )
  [[ -z $twice ]] || { echo "these types are defined in more than one header: $twice" >&2 && return 1; }
}

types_defined_twice() {
  xargs -0 sed -nE 's/^(struct|class|enum class) (\w+) (final )?(: |\{).*/\2/p' | sort | uniq -d
}

lint_shell() {
  need_packages shellcheck
  project_files '*.sh' | xargs -0 shellcheck --external-sources dev .ci/run
}

lint_python() {
  need_python_tools
  "$VENV/bin/ruff" check --quiet
  "$VENV/bin/ruff" format --quiet --diff
  project_files '*.py' | grep -zv /tests/ | xargs -0 "$VENV/bin/mypy"
}

lint_javascript() {
  need_npm_packages .
  node_modules/.bin/prettier --log-level warn --check "${PRETTIER_FILES[@]}"
  node_modules/.bin/openapi-typescript docs/openapi.json --output build/generated/openapi.d.ts \
    --empty-objects-unknown --default-non-nullable false >/dev/null
  node_modules/.bin/tsc --project scheduler/web
  node_modules/.bin/eslint --max-warnings 0 .
}

lint_tidy() {
  need_packages clang-tidy-19
  configure_sanitized
  "$SYSTEM_PYTHON" scripts/tidy.py "$SANITIZED"
}

lint_sanitize() {
  configure_sanitized
  cmake --build "$SANITIZED"
  collect_sanitizer_reports "$SANITIZED"
  ASAN_OPTIONS=$REPORT_OPTIONS UBSAN_OPTIONS=$REPORT_OPTIONS:print_stacktrace=1 run_tests "$SANITIZED"
}

# The end-to-end tests in which a process has the most going on at once.
THREADED_TESTS=(tests/e2e/{api/test_{api_watching,many_runs},cluster/test_{cluster,failover},runs/test_notify}.py
  tests/e2e/daemon/test_{dag_folder,daemon,sharing_a_store}.py)

lint_threads() {
  local folder=build/threads
  need_packages "${BUILD_PACKAGES[@]}" "${TEST_PACKAGES[@]}" "${CLANG_PACKAGES[@]}"
  need_python_tools
  configure "$folder" -DCMAKE_CXX_COMPILER=clang++-19 -DCMAKE_BUILD_TYPE=Debug \
    -DCMAKE_CXX_FLAGS_DEBUG=-gline-tables-only -DPERDURE_SANITIZE_THREADS=ON
  cmake --build "$folder" --target perdure perdure_thread_tests
  collect_sanitizer_reports "$folder"
  export TSAN_OPTIONS="$REPORT_OPTIONS:suppressions='$PWD/scripts/thread_suppressions.txt'"
  with_postgres "$folder/perdure_thread_tests" --gtest_brief=1
  PERDURE_BIN="$PWD/$folder/perdure" "$VENV/bin/pytest" "${THREADED_TESTS[@]}"
}

# Sets REPORT_OPTIONS for a sanitizer, and makes this shell fail at its end if there is a report. Reports go to
# files, since a test may not look at the standard error or the exit code of a process.
collect_sanitizer_reports() {
  local reports="$PWD/$1/reports"
  rm -rf "$reports"
  mkdir "$reports"
  # shellcheck disable=SC2064  # The local is gone by the time the trap runs.
  trap "show_sanitizer_reports ${reports@Q}" EXIT
  REPORT_OPTIONS="log_path='$reports/report':exitcode=99"
  export PERDURE_SANITIZED=1
}

show_sanitizer_reports() {
  local found
  mapfile -t found < <(grep -rlE '(ERROR|FATAL): [A-Za-z]+Sanitizer|WARNING: ThreadSanitizer|runtime error:' "$1")
  ((${#found[@]} > 0)) || return 0
  head -v -n 60 "${found[@]}" >&2
  exit 1
}

lint() {
  check_parts lint "${LINT_PARTS[*]}" "$@"
  (($# > 0)) || set -- "${LINT_PARTS[@]}"
  run_parts lint "$@"
}
