# shellcheck shell=bash
# `dev ci`: all of `dev test`, `dev bench --quick` and `dev lint`, in the stages of .ci/stages.ninja.

CI_FOLDER=build/ci
# These take seconds, so they come before anything is built.
CI_FIRST=(packages format includes names shell)

# All at once, since two stages cannot install packages at the same time.
ci_packages() {
  need_packages "${BUILD_PACKAGES[@]}" "${TEST_PACKAGES[@]}" "${BENCH_PACKAGES[@]}" "${CLANG_PACKAGES[@]}" \
    "$CLANG_TIDY" clang-format-19 make shellcheck
  need_browser
  need_npm_packages .
}

ci_format() { lint_format; }
ci_includes() { lint_includes; }
ci_names() { lint_names; }
ci_shell() { lint_shell; }
ci_python() { lint_python; }
ci_javascript() { lint_javascript; }
ci_node_tools() { need_node_tools; }

yield_to_tests() { renice -n 19 -p "$BASHPID" >/dev/null; }
ci_release_build() { build_release -DPERDURE_TESTS=ON; }
ci_sanitize_build() { yield_to_tests; build_sanitized; }
ci_threads_build() { yield_to_tests; build_for_threads; }
ci_peers() { yield_to_tests; need_peers --quick; }
ci_tidy() { yield_to_tests; lint_tidy; }

ci_simulator() { run_simulator; }
ci_release_cpp() { run_cpp_tests build/perdure_tests; }
ci_sanitize_cpp() { sanitized_cpp_tests; }
ci_threads_cpp() { threaded_cpp_tests; }

ci_release_e2e() { run_e2e_tests build; }
ci_sanitize_e2e() { sanitized_e2e_tests; }
ci_threads_e2e() { threaded_e2e_tests; }
ci_bench() { need_peers --quick; run_benchmarks --quick; }

minutes_and_seconds() { printf '%d:%02d' $(($1 / 60)) $(($1 % 60)); }

# ci_stage NAME: runs it with its output in a file, then shows that and how long it took.
ci_stage() {
  local began=$SECONDS status verdict=passed log=$CI_FOLDER/$1.log
  # Not `if` or `||`, which would switch errexit off inside the stage.
  set +e
  (
    set -e
    "ci_$1"
  ) >"$log" 2>&1
  status=$?
  set -e
  ((status == 0)) || verdict=FAILED
  cat "$log"
  printf '== %-15s %6s  %s\n' "$1" "$(minutes_and_seconds $((SECONDS - began)))" "$verdict" | tee -a "$CI_FOLDER/times"
  return "$status"
}

show_ci_times() {
  printf '\nStages in the order of their ends. Some ran side by side, and none ran after one that it needs failed.\n'
  cat "$CI_FOLDER/times"
  printf '== %-15s %6s\n' total "$(minutes_and_seconds "$SECONDS")"
}

# ci [STAGE...]: these and the stages that they need, or all.
ci() {
  local stage staged=()
  check_parts ci "${CI_FIRST[*]} $(sed -nE 's/^build (\w+): stage.*/\1/p' .ci/stages.ninja | xargs)" "$@"
  for stage in "$@"; do [[ " ${CI_FIRST[*]} " == *" $stage "* ]] || staged+=("$stage"); done
  rm -rf "$CI_FOLDER"
  mkdir -p "$CI_FOLDER"
  trap show_ci_times EXIT
  for stage in "${CI_FIRST[@]}"; do
    if [[ $# == 0 || $stage == packages || " $* " == *" $stage "* ]]; then ci_stage "$stage"; fi
  done
  (($# == 0 || ${#staged[@]} > 0)) || return 0
  echo "dev: each stage's output is shown at its end, and grows in $CI_FOLDER/STAGE.log meanwhile"
  ninja --quiet -C "$CI_FOLDER" -f ../../.ci/stages.ninja -j 6 -k 0 "${staged[@]}"
}
