# A real model, with an agent as a tool. Any server that speaks the Chat Completions API will do:
#   perdure run examples/research.yaml --param base_url=http://127.0.0.1:8080/v1 --param model=qwen3
# If the server wants a key, add `api_key_env: OPENAI_API_KEY` to the model.
params:
  base_url: null
  model: null
  question: Which files are in this folder, and what is each one for?

defaults: {retries: 2, retry_delay: 5s}

models:
  main: {api: openai-chat, name: "{{ params.model }}", base_url: "{{ params.base_url }}"}

tools:
  list_files:
    description: List the files in the folder.
    command: [ls]
    effect: read
  read_start:
    description: Read the first lines of one file.
    parameters:
      type: object
      properties: {name: {type: string, pattern: "^[A-Za-z0-9_-]+[.]yaml$"}}
      required: [name]
    command: [head, -n, 5, --, "{{ args.name }}"]
    effect: read

agents:
  reader:
    model: main
    description: Reads one file and says what it is for.
    tools: [read_start]
  lead:
    model: main
    instructions: Answer briefly. Ask the reader about each file that matters.
    tools: [list_files, reader]

tasks:
  answer:
    agent: lead
    prompt: "{{ params.question }}"
    limits: {turns: 20}
    timeout: 10m
