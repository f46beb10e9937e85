# shellcheck shell=bash disable=SC2034  # The other parts of dev use these variables.
# What each command of dev needs, and how it is installed.

# shellcheck source=/dev/null
RELEASE=$(source /etc/os-release 2>/dev/null && echo "${ID:-}-${VERSION_ID:-}" || echo unknown)
case $RELEASE in
  debian-12) BOOST=1.81 ;;  # Its unversioned packages are 1.74.
  debian-13 | ubuntu-24.04) BOOST=1.83 ;;
  *) BOOST= ;;
esac

[[ $RELEASE == ubuntu-* ]] && CHROMIUM=chromium-browser || CHROMIUM=chromium
# From version 22 its checks pass over the libraries' headers, which halves its time.
[[ $RELEASE == debian-12 ]] && CLANG_TIDY=clang-tidy-22 || CLANG_TIDY=clang-tidy-19

BUILD_PACKAGES=(
  g++ cmake ninja-build pkgconf ccache mold ca-certificates tzdata
  "libboost$BOOST-dev" "libboost-json$BOOST-dev" "libboost-url$BOOST-dev"
  libcctz-dev libcli11-dev libcurl4-openssl-dev libfmt-dev libjemalloc-dev libpcre2-dev libpq-dev libre2-dev
  librocksdb-dev libspdlog-dev libssl-dev libutfcpp-dev libyaml-dev
)
DEB_PACKAGES=(dpkg-dev)
TEST_PACKAGES=(
  git libgtest-dev librapidcheck-dev json-schema-test-suite openssl postgresql procps strace python3-venv "${DEB_PACKAGES[@]}"
)
BENCH_PACKAGES=(iproute2 postgresql python3 strace util-linux)
CLANG_PACKAGES=(clang-19 libclang-rt-19-dev llvm-19)  # The last one symbolises the sanitizers' reports.

# Not the first on the PATH, which may be any version and may lack venv.
SYSTEM_PYTHON=/usr/bin/python3
VENV=build/venv
NODE_TOOLS=build/node

need_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "dev: this system has no apt; assuming that it has the equivalents of: $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Abbrev}' "$package" 2>/dev/null) == ?i* ]] || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0

  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "dev: packages are missing and there is no sudo; as root, run: apt-get install ${missing[*]}" >&2
      exit 1
    fi
    as_root=(sudo)
  fi
  echo "dev: installing ${missing[*]}" >&2
  # One unreachable source fails the update, yet the packages may well come from another.
  "${as_root[@]}" apt-get update -qq >&2 || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# need_conda_packages FOLDER SPEC...
need_conda_packages() {
  local folder=$1
  shift
  [[ $* != "$(cat "$folder/installed" 2>/dev/null)" ]] || return 0
  if ! command -v micromamba >/dev/null; then
    echo "dev: install micromamba, which fetches these from conda-forge: $*" >&2
    exit 1
  fi
  echo "dev: installing $* into $folder" >&2
  rm -rf "$folder"
  micromamba create -q -y -p "$folder" --override-channels -c conda-forge "$@" >&2
  echo "$*" >"$folder/installed"
}

need_python_tools() {
  need_packages python3-venv ca-certificates
  # The tools' launchers hold the folder's path, so a moved checkout needs them anew.
  local wanted
  wanted=$(pwd && "$SYSTEM_PYTHON" -V && cat requirements-dev.txt tests/e2e/support/old-agents.txt)
  [[ $wanted != "$(cat "$VENV/installed" 2>/dev/null)" ]] || return 0
  echo "dev: installing the Python tools into $VENV" >&2
  "$SYSTEM_PYTHON" -m venv --clear "$VENV"
  "$VENV/bin/pip" install --quiet --disable-pip-version-check -r requirements-dev.txt
  "$VENV/bin/pip" install --quiet --disable-pip-version-check --no-deps --target "$VENV/old-agents" \
    -r tests/e2e/support/old-agents.txt
  echo "$wanted" >"$VENV/installed"
}

# need_npm_packages FOLDER: those of its package-lock.json.
need_npm_packages() {
  command -v node >/dev/null || need_packages nodejs
  command -v npm >/dev/null || need_packages npm
  ! cmp -s "$1/package-lock.json" "$1/node_modules/installed" || return 0
  echo "dev: installing npm packages into $1/node_modules" >&2
  (cd "$1" && npm ci --include=dev --ignore-scripts --no-audit --no-fund --no-update-notifier --loglevel=error >&2)
  cp "$1/package-lock.json" "$1/node_modules/installed"
}

# The MCP reference servers and conformance suite.
need_node_tools() {
  mkdir -p "$NODE_TOOLS"
  cp tests/e2e/support/node/package{,-lock}.json "$NODE_TOOLS"
  need_npm_packages "$NODE_TOOLS"
}

need_browser() {
  command -v "${PERDURE_CHROMIUM:-chromium}" >/dev/null || need_packages "$CHROMIUM"
  need_packages fonts-dejavu-core
}
