# A refund waits for approval, and a chat channel is asked. bridge.py brings the answer back, and demo.sh
# plays the whole story offline.
id: refund
params: {order: "17"}

notify:
  - on: [interrupt, run_failed, run_success]
    http:
      url: "{{ secrets.CHAT_HOOK }}"
      # A model wrote the arguments in the message. The message is one line, and indented it is a Markdown
      # code block that nothing in it can close, so the chat shows its links and mentions as plain text.
      body: {text: "    {{ event.message }}"}

models:
  # Scripted, so that it needs no API key.
  main:
    api: scripted
    answers:
      - calls: [{tool: issue_refund, arguments: {order: "{{ params.order }}", amount: 850}}]
      - "Order {{ params.order }} is settled."

tools:
  issue_refund:
    description: Refund an order.
    parameters:
      type: object
      properties: {order: {type: string}, amount: {type: number}}
      required: [order, amount]
    # Each line of refunds.log is one refund.
    shell: printf '%s\n' "$(cat)" >> refunds.log
    approval: args.amount > 100

agents:
  support: {model: main, instructions: Settle the ticket., tools: [issue_refund]}

tasks:
  settle:
    agent: support
    prompt: "The customer wants their money back for order {{ params.order }}."
    on_interrupt: wait
    interrupt_timeout: 3d
    approvers: [chat]  # The name of the bridge's token.
