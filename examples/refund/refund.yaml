# A support agent looks an order up, then refunds it. The refund needs an approval that nobody is set up to
# give, so the run fails at once and keeps its journal. demo.sh tells the rest of the story.
id: refund
params: {order: "17"}

models:
  # Scripted, so that it needs no API key. A real one looks like
  #   main: {api: openai-chat, name: qwen3, base_url: "http://127.0.0.1:8080/v1"}
  main:
    api: scripted
    answers:
      - calls: [{tool: lookup_order, arguments: {order: "{{ params.order }}"}}]
      - calls: [{tool: issue_refund, arguments: {order: "{{ params.order }}", amount: 85}}]
      - "Order {{ params.order }} arrived broken, so I refunded 85."

tools:
  lookup_order:
    description: Fetch one order.
    parameters:
      type: object
      properties: {order: {type: string}}
      required: [order]
    shell: |
      echo '{"paid": 85, "status": "arrived broken"}'
    effect: read
  issue_refund:
    description: Refund an order.
    parameters:
      type: object
      properties: {order: {type: string}, amount: {type: number}}
      required: [order, amount]
    # The arguments come as JSON on standard input. Each line of refunds.log is one refund.
    shell: |
      printf '%s\n' "$(cat)" >> refunds.log
      echo '{"refunded": true}'
    approval: always

agents:
  support:
    model: main
    instructions: Settle the ticket. Look the order up before you refund it.
    tools: [lookup_order, issue_refund]

tasks:
  settle:
    agent: support
    prompt: "The customer wants their money back for order {{ params.order }}."
    retries: 3
  report:
    depends_on: [settle]
    command: [echo, "Settled: {{ tasks.settle.output }}"]
