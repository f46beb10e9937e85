# Your own agent as a task. Any server that speaks the Chat Completions API will do:
#   pip install ./sdk/python openai-agents
#   perdure run examples/python/support.yaml --run-id r1 --param base_url=http://127.0.0.1:8080/v1 --param model=qwen3
#   perdure approve r1-i1
# If the server wants a key, add `api_key_env: OPENAI_API_KEY` to the model.
params:
  base_url: null
  model: null
  ticket: Order 17 arrived broken. Please refund it.

models:
  main: {api: openai-chat, name: "{{ params.model }}", base_url: "{{ params.base_url }}"}

tasks:
  settle:
    command: [python3, support.py]
    stdin: "{{ params.ticket }}"
    model: main
    on_interrupt: wait
    retries: 2
