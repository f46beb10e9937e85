# shellcheck shell=bash
# `dev fuzz`: the targets of tests/fuzz/ under libFuzzer, with ASan and UBSan.

FUZZ=build/fuzz

build_fuzzers() {
  need_packages "${BUILD_PACKAGES[@]}" "${CLANG_PACKAGES[@]}"
  configure "$FUZZ" -DCMAKE_CXX_COMPILER=clang++-19 -DCMAKE_BUILD_TYPE=Debug \
    -DCMAKE_CXX_FLAGS_DEBUG=-gline-tables-only -DPERDURE_SANITIZE=ON -DPERDURE_FUZZ=ON
  cmake --build "$FUZZ" --target perdure_fuzz >&2
}

# fuzz_one SECONDS TARGET: what it learns stays in build/fuzz/corpus/TARGET, for the next run to start from.
fuzz_one() {
  local corpus=$FUZZ/corpus/$2 log=$FUZZ/$2.log status=0 cpu TIMEFORMAT='%0U %0S'
  mkdir -p "$corpus" "$FUZZ/findings"
  if [[ $2 == provider && -n ${PERDURE_WIRE_DIR:-} ]]; then
    "$SYSTEM_PYTHON" scripts/wire_corpus.py "$PERDURE_WIRE_DIR" "$corpus"
  fi
  # ASan's usual quarantine, and its stack for every allocation, would take most of the time.
  cpu=$({
    time PERDURE_FUZZ_TARGET=$2 ASAN_OPTIONS=quarantine_size_mb=16:malloc_context_size=2 \
      UBSAN_OPTIONS=print_stacktrace=1 "$FUZZ/perdure_fuzz" -max_total_time="$1" -max_len=4096 \
      -timeout=20 -rss_limit_mb=1024 -print_final_stats=1 -print_funcs=0 \
      -entropic_scale_per_exec_time=1 -artifact_prefix="$FUZZ/findings/$2-" \
      "$corpus" "tests/fuzz/inputs/$2" >"$log" 2>&1
  } 2>&1) || status=$?
  if ((status != 0)); then
    grep -v '^#[0-9]' "$log" | tail -n 60 >&2
    echo "dev: $2 has a finding; run it again with PERDURE_FUZZ_TARGET=$2 $FUZZ/perdure_fuzz FILE" >&2
    return 1
  fi
  echo "$2: no finding in $((${cpu/ /+})) s of CPU;" \
    "$(sed -nE 's/^#([0-9]+)\s+DONE +cov: ([0-9]+).*/\1 executions, \2 edges/p' "$log")"
}

# run_fuzzers [SECONDS [TARGET...]]: runs each target, or all, for that long, even after one has failed.
run_fuzzers() {
  local seconds=${1:-600} all=(tests/fuzz/inputs/*) target failed=()
  all=("${all[@]##*/}")
  shift || true
  (($# > 0)) || set -- "${all[@]}"
  if [[ ! $seconds =~ ^[1-9][0-9]*$ ]]; then
    echo "dev: fuzz takes a number of seconds first, not \"$seconds\"" >&2
    exit 2
  fi
  check_parts fuzz "${all[*]}" "$@"
  build_fuzzers
  for target in "$@"; do
    fuzz_one "$seconds" "$target" || failed+=("$target")
  done
  ((${#failed[@]} > 0)) || return 0
  echo "dev: fuzzing failed: ${failed[*]}" >&2
  exit 1
}
