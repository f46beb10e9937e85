# A help desk's webhook opens a ticket. The agent asks the customer, waits for the reply, and refunds the order.
id: desk
params: {ticket: null, customer: null, order: null, total: null, text: null}

# A customer's second ticket stays queued until the first has ended, however long that waits.
concurrency: {key: "{{ params.customer }}"}

triggers:
  ticket:  # POST /hooks/desk/ticket
    webhook: {verify: standard, secret: "{{ secrets.DESK_HOOK }}"}
    when: body.type == 'ticket.opened'
    id: body.data.ticket  # Even if the desk announces it anew.
    params:
      ticket: "{{ body.data.ticket }}"
      customer: "{{ body.data.customer }}"
      order: "{{ body.data.order }}"
      total: "{{ body.data.total }}"
      text: "{{ body.data.text }}"
  reply:
    webhook: {verify: standard, secret: "{{ secrets.DESK_HOOK }}"}
    when: body.type == 'ticket.replied'
    signal: {name: reply, key: "{{ body.data.ticket }}", payload: "{{ body.data.text }}"}
  refund:
    webhook: {verify: stripe, secret: "{{ secrets.PAYMENTS_HOOK }}"}
    when: body.type == 'refund.updated' and body.data.object.status == 'succeeded'
    id: body.data.object.id  # One refund can cause several events.
    signal: {name: refunded, key: "{{ body.data.object.metadata.ticket }}", payload: "{{ body.data.object }}"}

models:
  # Scripted, so that it needs no API key.
  main:
    api: scripted
    answers:
      - calls: [{tool: ask_customer, arguments: {question: "Is order {{ params.order }} damaged, or did it never come?"}}]
      - calls: [{tool: issue_refund, arguments: {amount: "{{ params.total }}"}}]
      - "We have refunded order {{ params.order }}."

# Both are callbacks: the request is sent once, and the result is a signal from a webhook above.
tools:
  ask_customer:
    description: Ask the customer one question, and get their reply.
    parameters: {type: object, properties: {question: {type: string}}, required: [question]}
    http:
      url: "{{ env.DESK_URL }}/messages"
      body: {ticket: "{{ params.ticket }}", text: "{{ args.question }}"}
    wait_for: {signal: reply, key: "{{ params.ticket }}", timeout: 3d}
  issue_refund:
    description: Refund the ticket's order, and get the confirmation.
    parameters: {type: object, properties: {amount: {type: number, exclusiveMinimum: 0}}, required: [amount]}
    http:
      url: "{{ env.PAYMENTS_URL }}/refunds"
      body: {order: "{{ params.order }}", amount: "{{ args.amount }}", metadata: {ticket: "{{ params.ticket }}"}}
    wait_for: {signal: refunded, key: "{{ params.ticket }}", timeout: 1d}
    key: "{{ params.order }}"  # So a large refund cannot be split into small ones.
    approval: args.amount > 100 or args.amount > params.total
    approvals: 2
    approvers: [ana, bo, cy]  # The names of their tokens.

agents:
  support:
    model: main
    instructions: Find out what went wrong, refund the order if that is fair, and write a closing message.
    tools: [ask_customer, issue_refund]

tasks:
  settle:
    agent: support
    prompt: "Order {{ params.order }} cost {{ params.total }}. The customer writes: {{ params.text }}"
    on_interrupt: wait
  close:
    depends_on: [settle]
    effect: idempotent
    retries: 5
    http:
      method: PUT
      url: "{{ env.DESK_URL }}/tickets/{{ params.ticket }}"
      body: {status: solved, text: "{{ tasks.settle.output }}"}
