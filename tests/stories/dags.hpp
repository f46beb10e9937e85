#pragma once

#include <string>
#include <string_view>

namespace perdure {

// The text with the first `before` replaced. It throws if there is none.
inline std::string edited(std::string text, std::string_view before, std::string_view after) {
  return text.replace(text.find(before), before.size(), after);
}

// Looks up, refunds, answers.
inline constexpr const char* kSupportDag = R"(
models:
  main:
    api: scripted
    answers:
      - calls: [{tool: lookup, arguments: {order: 17}}]
      - calls: [{tool: refund, arguments: {amount: 85}}]
      - Refunded.
tools:
  lookup: {command: [lookup], effect: read}
  refund: {command: [refund], timeout: 1m, parameters: {type: object, properties: {amount: {}}}}
agents:
  support: {model: main, instructions: Be kind., tools: [lookup, refund]}
tasks:
  settle: {agent: support, prompt: Order 17., retries: 3}
  report: {depends_on: settle, command: [report], stdin: "{{ tasks.settle.output }}"}
)";

// Asks two inner agents and sends a mail, all at once, then refunds.
inline constexpr const char* kTeamDag = R"(
models:
  outer:
    api: scripted
    answers:
      - calls:
          - {tool: specialist, arguments: {input: a}}
          - {tool: mail, arguments: {to: ops}}
          - {tool: clerk, arguments: {input: b}}
      - calls: [{tool: refund, arguments: {amount: 85}}]
      - Done.
  inner:
    api: scripted
    answers: [{calls: [{tool: note, arguments: {}}]}, {calls: [{tool: lookup, arguments: {}}]}, Found.]
  filing:
    api: scripted
    answers: [{calls: [{tool: file, arguments: {}}]}, Filed.]
tools:
  lookup: {command: [lookup], effect: read}
  note: {command: [note]}
  mail: {command: [mail], parallel: true}
  file: {command: [file], effect: idempotent}
  refund: {command: [refund]}
agents:
  specialist: {model: inner, instructions: Search., tools: [note, lookup]}
  clerk: {model: filing, tools: [file]}
  support: {model: outer, tools: [specialist, clerk, mail, refund]}
tasks:
  settle: {agent: support, prompt: Go.}
  ship: {depends_on: settle, command: [ship], effect: once}
)";

}  // namespace perdure
