# A model judges the day's figures, and the DAG branches on its typed verdict. Try:
#   perdure run data_check.yaml
#   perdure journal RUN check    # its first verdict broke the schema, and was corrected
description: Publish the day's orders, or hold them back.

models:
  main:
    # Scripted, so it works offline. A real one: {api: anthropic, name: claude-sonnet-4-6}
    api: scripted
    answers:
      - It looks wrong to me.
      - '{"ok": false, "problems": ["1 order has a negative amount"]}'

agents:
  auditor:
    model: main
    instructions: Judge whether these figures are fit to publish. Amounts must be positive, and no id may repeat.
    output_schema:
      type: object
      properties:
        ok: {type: boolean}
        problems: {type: array, items: {type: string}}
      required: [ok, problems]
      additionalProperties: false

tasks:
  profile:
    shell: |
      awk -F, 'NR > 1 { rows++; negative += $2 < 0; repeated += seen[$1]++ > 0 }
               END { printf "{\"rows\": %d, \"negative\": %d, \"repeated\": %d}", rows, negative, repeated }'
    stdin: |
      id,amount
      17,85.00
      18,-12.50
      19,40.00
    output: json
  check:
    depends_on: profile
    agent: auditor
    prompt: "{{ tasks.profile.output }}"
    retries: 1
  publish:
    depends_on: check
    when: tasks.check.output.ok
    command: [echo, "Published {{ tasks.profile.output.rows }} orders."]
  hold:
    depends_on: check
    when: not tasks.check.output.ok
    command: [echo, "Held back: {{ join(tasks.check.output.problems, '; ') }}"]
