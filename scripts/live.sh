# shellcheck shell=bash
# What `dev test-live` needs: llama.cpp's server, and a small open model in its format.

LIVE=build/live

need_llama_server() {
  [[ ! -x ${LLAMA_SERVER:-} ]] || return 0
  need_conda_packages "$PWD/$LIVE/llama" 'llama.cpp=9222=cpu*'
  LLAMA_SERVER=$PWD/$LIVE/llama/bin/llama-server
}

need_live_model() {
  LLAMA_MODEL=${LLAMA_MODEL:-$PWD/$LIVE/model.gguf}
  [[ ! -f $LLAMA_MODEL ]] || return 0
  need_packages python3-venv ca-certificates
  "$SYSTEM_PYTHON" -m venv "$LIVE/venv"
  "$LIVE/venv/bin/pip" install --quiet --disable-pip-version-check -r tests/live/requirements.txt
  HF_HUB_DISABLE_TELEMETRY=1 "$LIVE/venv/bin/python" tests/live/convert.py HuggingFaceTB/SmolLM2-135M-Instruct "$LLAMA_MODEL"
}

# run_live_tests [PYTEST_ARG...]
run_live_tests() {
  need_python_tools
  need_llama_server
  need_live_model
  LLAMA_SERVER=$LLAMA_SERVER LLAMA_MODEL=$LLAMA_MODEL PERDURE_BIN="$PWD/build/perdure" \
    "$VENV/bin/pytest" -n0 tests/e2e/agents/live_model.py "$@"
}
