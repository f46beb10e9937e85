# Each night: wait for an export, then refund each of its orders, four at a time at most.
#   perdure run examples/nightly.yaml      # once, now
#   perdure serve --dags examples          # on its schedule
schedule: "30 2 * * *"
timezone: Europe/Berlin
max_active_runs: 1
max_active_tasks: 4
timeout: 2h

tasks:
  export:
    # A real one would exit with an error until the export is there.
    shell: |
      echo '[{"id": "T-17", "amount": 85}, {"id": "T-18", "amount": 19.99}]'
    output: json
    poll: 5m
    timeout: 1h
  refund:
    depends_on: [export]
    for_each: "{{ tasks.export.output }}"
    # Names the instance, refund[T-17], so that it finds its journal again if the list changes.
    for_each_key: "{{ item.id }}"
    command: [echo, "refunded {{ item.amount }}"]
    effect: once
  report:
    depends_on: [refund]
    trigger_rule: all_done
    value: "{{ tasks.refund.instances }}"
