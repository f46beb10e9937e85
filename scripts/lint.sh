# shellcheck shell=bash
# The parts of `dev lint`, quickest first, and `dev format`.

LINT_PARTS=(format includes names shell python coroutines tidy sanitize)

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

lint_coroutines() {
  need_packages "${BUILD_PACKAGES[@]}" "${TEST_PACKAGES[@]}" clang-tools-19
  project_files '*.cpp' '*.hpp' | xargs -0 scripts/check_coroutines.sh
}

lint_tidy() {
  need_packages clang-tidy-19
  configure_sanitized
  "$SYSTEM_PYTHON" scripts/tidy.py "$SANITIZED"
}

lint_sanitize() {
  configure_sanitized
  cmake --build "$SANITIZED"
  # Reports go to files, since a test may not look at the standard error or the exit code of a process.
  local reports="$PWD/$SANITIZED/reports"
  rm -rf "$reports"
  mkdir "$reports"
  # shellcheck disable=SC2064  # The local is gone by the time the trap runs.
  trap "show_sanitizer_reports ${reports@Q}" EXIT
  PERDURE_SANITIZED=1 ASAN_OPTIONS="log_path='$reports/report':exitcode=99" \
    UBSAN_OPTIONS="log_path='$reports/report':exitcode=99:print_stacktrace=1" run_tests "$SANITIZED"
}

show_sanitizer_reports() {
  local found
  mapfile -t found < <(grep -rlE 'ERROR: [A-Za-z]+Sanitizer|runtime error:' "$1")
  ((${#found[@]} > 0)) || return 0
  head -v -n 60 "${found[@]}" >&2
  exit 1
}

# lint [PART...]: runs every part, even after one has failed.
lint() {
  local part status failed=()
  (($# > 0)) || set -- "${LINT_PARTS[@]}"
  for part in "$@"; do
    if [[ " ${LINT_PARTS[*]} " != *" $part "* ]]; then
      echo "dev: lint has no part \"$part\"; choose from: ${LINT_PARTS[*]}" >&2
      exit 2
    fi
  done
  for part in "$@"; do
    echo "== lint $part"
    # Not `if` or `||`, which would switch errexit off inside the part.
    set +e
    (
      set -e
      "lint_$part"
    )
    status=$?
    set -e
    ((status == 0)) || failed+=("$part")
  done
  ((${#failed[@]} > 0)) || return 0
  echo "dev: lint failed: ${failed[*]}" >&2
  exit 1
}
