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

# It only reads the commands of a build that covers all C++, and compiles nothing.
lint_tidy() {
  need_packages "$CLANG_TIDY"
  configure_with_clang build/tidy -DPERDURE_SANITIZE=ON -DPERDURE_TESTS=ON
  "$SYSTEM_PYTHON" scripts/tidy.py "$CLANG_TIDY" build/tidy
}

lint_sanitize() {
  build_sanitized
  sanitized_cpp_tests
  sanitized_e2e_tests
}

sanitized_cpp_tests() { with_sanitizers "$SANITIZED/reports/cpp" run_cpp_tests "$SANITIZED/perdure_tests"; }
sanitized_e2e_tests() { with_sanitizers "$SANITIZED/reports/e2e" run_e2e_tests "$SANITIZED"; }

# The end-to-end tests in which a process has the most going on at once.
THREADED_TESTS=(tests/e2e/{api/test_{api_watching,many_runs},cluster/test_{cluster,failover},runs/test_notify}.py
  tests/e2e/daemon/test_{dag_folder,daemon,sharing_a_store}.py)

lint_threads() {
  build_for_threads
  threaded_cpp_tests
  threaded_e2e_tests
}

threaded_cpp_tests() { with_sanitizers "$THREADED/reports/cpp" run_cpp_tests "$THREADED/perdure_thread_tests"; }
threaded_e2e_tests() { with_sanitizers "$THREADED/reports/e2e" run_e2e_tests "$THREADED" "${THREADED_TESTS[@]}"; }

# with_sanitizers REPORTS_FOLDER COMMAND...: runs it, and fails if a sanitizer has made a report. Reports go to
# files, since a test may not look at the standard error or the exit code of a process.
with_sanitizers() (
  reports=$PWD/$1
  shift
  rm -rf "$reports"
  mkdir -p "$reports"
  trap 'show_sanitizer_reports "$reports"' EXIT
  options="log_path='$reports/report':exitcode=99"
  export PERDURE_SANITIZED=1 ASAN_OPTIONS=$options UBSAN_OPTIONS=$options:print_stacktrace=1 \
    TSAN_OPTIONS="$options:suppressions='$PWD/scripts/thread_suppressions.txt'"
  "$@"
)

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
