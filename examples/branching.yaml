# Plain tasks: a check, two branches of which one runs, and a join.
#   perdure run examples/branching.yaml --param 'amounts=[40, 700]'
params:
  amounts: [40, 85, 19.99]
  limit: 500

tasks:
  largest:
    value: "{{ max(params.amounts) }}"
  escalate:
    depends_on: [largest]
    when: tasks.largest.output > params.limit
    command: [echo, "{{ tasks.largest.output }} is over the limit"]
  accept:
    depends_on: [largest]
    when: tasks.largest.output <= params.limit
    # `shell` takes no templates. Values go in through `env` or `stdin`, so that data never becomes code.
    shell: echo "accepted $COUNT amounts"
    env: {COUNT: "{{ length(params.amounts) }}"}
  verdict:
    depends_on: [escalate, accept]
    trigger_rule: none_failed_min_one_success
    value: "{{ default(tasks.escalate.output, tasks.accept.output) }}"
