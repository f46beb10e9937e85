description: Charges, reserves and ships. If shipping fails, the reservation and the charge are taken back.
params:
  order: "17"
on_failure: undo
tasks:
  charge:
    command: [./shop.sh, charge, "{{ params.order }}"]
    effect: once
    output: json
    check:
      command: [./shop.sh, find, "{{ call.idempotency_key }}"]
      ran_when: reply.exit_code == 0 and reply.body != null
      not_ran_when: reply.exit_code == 0 and reply.body == null
    undo:
      command: [./shop.sh, refund, "{{ result.id }}"]
  reserve:
    depends_on: charge
    command: [./shop.sh, reserve, "{{ params.order }}"]
    effect: once
    output: json
    undo:
      command: [./shop.sh, release, "{{ result.id }}"]
  ship:
    depends_on: reserve
    command: [./shop.sh, ship, "{{ tasks.reserve.output.id }}"]
    effect: once
