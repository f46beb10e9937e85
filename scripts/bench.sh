# shellcheck shell=bash
# `dev bench`: installs the peers that benchmarks/run.py is about to measure, and runs it.

PEERS=$PWD/build/peers

# The peers are fastest on a newer Node.js than Debian's. Install scripts stay off, since some report installs.
need_node_peers() {
  local lock=benchmarks/peers/package-lock.json
  need_packages make
  need_conda_packages "$PEERS/node" nodejs=22
  cp benchmarks/peers/* "$PEERS"
  ! cmp -s "$lock" "$PEERS/installed" || return 0
  echo "dev: installing the peers into $PEERS" >&2
  local -x PATH=$PEERS/node/bin:$PATH
  (
    cd "$PEERS" || exit
    npm ci --ignore-scripts --no-audit --no-fund --no-update-notifier --loglevel=error
    npm_config_nodedir=$PEERS/node npm run --silent --prefix node_modules/better-sqlite3 build-release -- --silent
  ) >&2
  cp "$lock" "$PEERS/installed"
}

need_airflow() {
  need_conda_packages "$PEERS/airflow" apache-airflow=3.1.8 python=3.13 psycopg2 asyncpg=0.31 'sqlalchemy<2.1'
}

# need_peers [ARG...]: all that the benchmarks with these arguments need, but for Perdure.
need_peers() {
  local needs
  need_packages "${BENCH_PACKAGES[@]}"
  needs=$("$SYSTEM_PYTHON" benchmarks/run.py --needs "$@")
  [[ $needs != usage:* ]] || { echo "$needs" && exit; }
  [[ ! $needs =~ restate|dbos|langgraph ]] || need_node_peers
  [[ $needs != *airflow* ]] || need_airflow
  if [[ $needs == *page* ]]; then
    need_python_tools
    need_browser
    BENCH_PYTHON=$VENV/bin/python
  fi
}

# bench [ARG...]
bench() {
  need_peers "$@"
  build_release
  run_benchmarks "$@"
}

# run_benchmarks [ARG...]
run_benchmarks() {
  local as_user=()
  # With no network but loopback: Restate looks for a newer release at each start, whatever its settings say.
  ((EUID == 0)) || as_user=(--map-current-user --keep-caps)
  PERDURE_BIN=$PWD/build/perdure PERDURE_PEERS=$PEERS exec unshare "${as_user[@]}" --net \
    sh -c 'ip link set lo up && exec "$@"' sh "${BENCH_PYTHON:-$SYSTEM_PYTHON}" benchmarks/run.py "$@"
}
