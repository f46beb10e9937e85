# shellcheck shell=bash
# The builds, and the tests that run on any of them.

SANITIZED=build/sanitize
THREADED=build/threads
export PERDURE_WEB=${PERDURE_WEB:-ON}
# Ninja's default of two more jobs than cores only adds memory.
export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}

# configure FOLDER [CMAKE_ARG...]
configure() {
  local folder=$1 generator=()
  shift
  # A folder that plain CMake made keeps its generator.
  [[ -f $folder/CMakeCache.txt ]] || generator=(-G Ninja)
  [[ $PERDURE_WEB == OFF ]] || need_npm_packages .
  cmake -S . -B "$folder" "${generator[@]}" --log-level=WARNING -DCMAKE_COMPILE_WARNING_AS_ERROR=ON \
    -DPERDURE_WEB="$PERDURE_WEB" "$@" >/dev/null
}

# build_release [CMAKE_ARG...]
build_release() {
  need_packages "${BUILD_PACKAGES[@]}"
  configure build -DPERDURE_TESTS=OFF "$@"
  cmake --build build >&2
}

# configure_with_clang FOLDER [CMAKE_ARG...]: unoptimised, since the time to compile outweighs the time to run.
configure_with_clang() {
  need_packages "${BUILD_PACKAGES[@]}" "${TEST_PACKAGES[@]}" "${CLANG_PACKAGES[@]}"
  configure "$@" -DCMAKE_CXX_COMPILER=clang++-19 -DCMAKE_BUILD_TYPE=Debug \
    -DCMAKE_CXX_FLAGS_DEBUG=-gline-tables-only
}

build_sanitized() {
  configure_with_clang "$SANITIZED" -DPERDURE_SANITIZE=ON -DPERDURE_TESTS=ON
  cmake --build "$SANITIZED"
}

build_for_threads() {
  configure_with_clang "$THREADED" -DPERDURE_SANITIZE_THREADS=ON
  cmake --build "$THREADED" --target perdure perdure_thread_tests
}

run_simulator() {
  build/perdure_simulator --seeds 2000 --coverage --self-test
  build/perdure_simulator --seeds 500 --coverage --owners
  build/perdure_simulator --seeds 400 --coverage --waits
  build/perdure_simulator --seeds 200 --coverage --waits --owners
  build/perdure_simulator --seeds 120 --coverage --effects
  build/perdure_simulator --seeds 150 --coverage --effects --owners
  build/perdure_simulator --seeds 200 --coverage --conversations
  build/perdure_simulator --seeds 300 --coverage --conversations --owners
}

# run_cpp_tests PROGRAM
run_cpp_tests() {
  with_postgres "$1" --gtest_brief=1
}

# run_e2e_tests FOLDER [PYTEST_ARG...]
run_e2e_tests() {
  local folder=$1
  shift
  need_python_tools
  need_node_tools
  [[ $PERDURE_WEB == OFF ]] || need_browser
  PERDURE_BIN="$PWD/$folder/perdure" "$VENV/bin/pytest" "$@"
}

# with_postgres COMMAND...: runs it with PERDURE_TEST_POSTGRES naming a server of its own.
with_postgres() (
  folder=$(mktemp -d)
  trap 'scripts/postgres.sh stop "$folder" immediate; rm -rf "$folder"' EXIT
  url=$(scripts/postgres.sh start "$folder")
  PERDURE_TEST_POSTGRES=$url "$@"
)
