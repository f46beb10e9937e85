#pragma once

#include <string>
#include <vector>

#include "tests/stories/dags.hpp"
#include "tests/stories/story.hpp"

namespace perdure {

// An agent with the effects pay and mail, the read look, and an inner agent that mails.
class Cashier : public Story {
 protected:
  static constexpr const char* kPay = "{tool: pay, arguments: {order: 17}}";
  static constexpr const char* kOtherPay = "{tool: pay, arguments: {order: 18}}";
  static constexpr const char* kMail = "{tool: mail, arguments: {}}";
  static constexpr const char* kLook = "{tool: look, arguments: {}}";
  static constexpr const char* kClerk = "{tool: clerk, arguments: {input: write}}";

  // Each answer is a list of calls. `pay` and `mail` are more keys of those tools, each after a comma.
  static std::string dag(const std::vector<std::vector<std::string>>& answers, const std::string& pay = "",
                         const std::string& mail = "") {
    std::string script;
    for (const auto& calls : answers) {
      script += "{calls: [";
      for (const std::string& call : calls) script += call + ", ";
      script += "]}, ";
    }
    return "models:\n  main: {api: scripted, answers: [" + script + R"(Done.]}
  inner: {api: scripted, answers: [{calls: [{tool: look, arguments: {}}]}, {calls: [{tool: mail, arguments: {}}]}, Sent.]}
tools:
  look: {command: [look], effect: read}
  pay: {command: [pay], parameters: {type: object, properties: {order: {type: number}}})" +
           pay + R"(}
  mail: {command: [mail])" +
           mail + R"(}
agents:
  clerk: {model: inner, tools: [look, mail]}
  cashier: {model: main, tools: [look, pay, mail, clerk]}
tasks:
  settle: {agent: cashier, prompt: Go., on_interrupt: wait, retries: 1}
)";
  }

  // The tools that have been called, in order.
  std::string received() const {
    std::string tools;
    for (const World::Received& call : world.received) tools += (tools.empty() ? "" : " ") + call.tool;
    return tools;
  }
  std::string question() { return inbox().size() == 1 ? json_to_text(inbox().at(0).at("reason")) : ""; }
};

}  // namespace perdure
