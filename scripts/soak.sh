# shellcheck shell=bash
# The parts of `dev soak`: the trials of docs/guarantees.md at their full length.

SOAK_PARTS=(simulation owners waits effects conversations mutants disk kills checked_kills cluster)

soak_simulation() {
  build/perdure_simulator --seed "${PERDURE_SEED:-1}" --seeds "${PERDURE_SEEDS:-100000}" --coverage --self-test
}

soak_owners() {
  build/perdure_simulator --seed "${PERDURE_SEED:-1}" --seeds "${PERDURE_SEEDS:-10000}" --coverage --owners
}

# soak_theme OPTION
soak_theme() {
  local options=(--seed "${PERDURE_SEED:-1}" --seeds "${PERDURE_SEEDS:-10000}" --coverage "$1")
  build/perdure_simulator "${options[@]}" && build/perdure_simulator "${options[@]}" --owners
}

soak_waits() { soak_theme --waits; }
soak_effects() { soak_theme --effects; }
soak_conversations() { soak_theme --conversations; }

soak_mutants() {
  need_python_tools
  "$SYSTEM_PYTHON" tests/mutants/hunt.py build/mutants
}

soak_disk() {
  PERDURE_DISK_SEEDS=${PERDURE_DISK_SEEDS:-200} build/perdure_tests --gtest_filter='PowerLoss.*'
}

soak_kills() {
  need_python_tools
  PERDURE_KILLS=${PERDURE_KILLS:-1000} PERDURE_BIN="$PWD/build/perdure" \
    "$VENV/bin/pytest" -n 0 -q -s tests/e2e/daemon/test_many_kills.py
}

soak_checked_kills() {
  need_python_tools
  PERDURE_KILLS=${PERDURE_KILLS:-1000} PERDURE_BIN="$PWD/build/perdure" \
    "$VENV/bin/pytest" -n 0 -q -s tests/e2e/daemon/test_checked_kills.py
}

soak_cluster() {
  need_python_tools
  PERDURE_FAULTS=${PERDURE_FAULTS:-100} PERDURE_BIN="$PWD/build/perdure" \
    "$VENV/bin/pytest" -n 0 -q -s tests/e2e/cluster/test_cluster_storm.py
}

soak() {
  check_parts soak "${SOAK_PARTS[*]}" "$@"
  need_packages "${BUILD_PACKAGES[@]}" "${TEST_PACKAGES[@]}"
  build_release -DPERDURE_TESTS=ON
  (($# > 0)) || set -- "${SOAK_PARTS[@]}"
  run_parts soak "$@"
}
