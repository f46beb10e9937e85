# An agent reads a folder through the MCP filesystem server, and may write only what a person approves.
#   npm install --global @modelcontextprotocol/server-filesystem
#   perdure run summarise.yaml --run-id notes    # stops at the write, with exit code 3
#   perdure inbox
#   perdure approve notes-i1                     # writes notes/summary.md
description: Summarise the week's notes.

models:
  real: {api: anthropic, name: claude-sonnet-4-5}
  offline:
    api: scripted
    answers:
      - calls: [{tool: list_directory, arguments: {path: .}}]
      - calls:
          - {tool: read_text_file, arguments: {path: monday.md}}
          - {tool: read_text_file, arguments: {path: tuesday.md}}
      - calls:
          - tool: write_file
            arguments:
              path: summary.md
              content: |
                The export disk keeps filling up. Ben moves the old exports to cold storage by Friday.
      - The summary is in summary.md.

tools:
  files:
    mcp:
      command: [mcp-server-filesystem, ./notes]
      # The agent sees only these.
      tools:
        list_directory: {effect: read}
        read_text_file: {effect: read}
        write_file: {effect: idempotent, approval: always}

agents:
  editor:
    model: offline  # Change this to `real`, and set ANTHROPIC_API_KEY.
    instructions: You keep a folder of notes. Paths are relative to it.
    tools: [files]

tasks:
  summarise:
    agent: editor
    prompt: Read the notes, and write what is still open to summary.md.
    on_interrupt: wait
