#include "tests/simulation/waits/dags.hpp"

#include <fmt/format.h>

#include <fstream>
#include <set>
#include <vector>

#include "engine/base/check.hpp"

namespace perdure {
namespace {

using namespace std::chrono_literals;

class WaitingDagWriter {
 public:
  WaitingDagWriter(Dice& dice, std::string_view id, std::vector<std::string> below)
      : dice_(dice), id_(id), below_(std::move(below)) {}

  std::string write() {
    std::string text = "params: {who: null, key: null, customer: null}\noutput: \"{{ params.who }}\"\n";
    if (dice_.percent(35))
      text += fmt::format("max_active_runs: {}\n", facts.max_active_runs.emplace(dice_.between(1, 2)));
    if (dice_.percent(35)) {
      text += fmt::format("concurrency: {{key: \"{{{{ params.customer }}}}\", limit: {}}}\n",
                          facts.key_limit.emplace(dice_.one_of({1U, 1U, 2U})));
    }
    if (dice_.percent(20)) {
      facts.timeout = dice_.one_of<Duration>({8s, 30s, 2min});
      text += fmt::format("timeout: {}\n", format_duration(*facts.timeout));
    }
    text += "tasks:\n";
    for (unsigned number = 0, tasks = dice_.between(1, 3); number < tasks; ++number) {
      const std::string name = fmt::format("t{}", number);
      text += fmt::format("  {}: {{{}", name, work_of(name));
      if (number > 0 && dice_.percent(55)) text += fmt::format(", depends_on: [t{}]", dice_.below(number));
      if (dice_.percent(30)) text += ", retries: 1, retry_delay: " + any_of({"1s", "90s"});
      text += "}\n";
    }
    if (!models_.empty()) text += fmt::format("models:\n{}agents:\n{}tools:\n", models_, agents_);
    for (const std::string& tool : tools_) {
      text += fmt::format("  {}: {{parameters: {{type: object, properties: {{n: {{type: string}}}}}}, {}}}\n",
                          tool, body_of_tool(tool));
    }
    return text;
  }

  WaitingDag facts;

 private:
  std::string any_of(std::initializer_list<const char*> choices) { return dice_.one_of(choices); }
  std::string on_interrupt() { return any_of({", on_interrupt: wait", ", on_interrupt: wait", ""}); }

  std::string work_of(const std::string& name) {
    const unsigned lot = dice_.below(below_.empty() ? 70 : 100);
    if (lot < 14) {
      return fmt::format(R"(command: [pack, "{{{{ params.who }}}}.{}"], effect: once, timeout: 40s{})", name,
                         on_interrupt());
    }
    if (lot < 25) return sleep(name);
    if (lot < 41) return wait_for(name, any_of({"reply", "reply", "done"}), true);
    if (lot < 45) return question();
    if (lot < 70) return agent(name);
    if (lot < 74 && id_ == "top") return child("top", name) + ", when: params.who == run.id";
    const std::string dag = dice_.among(below_);
    const std::string call =
        lot < 82 ? "for_each: [a, b], " + child(dag, name + "{{ item }}") : child(dag, name);
    return call + on_interrupt();
  }

  std::string sleep(const std::string& name) {
    facts.lengths[name] = dice_.one_of<Duration>({1s, 6s, 20s, 90s, 5min});
    return "sleep: " + format_duration(facts.lengths[name]);
  }

  std::string wait_for(const std::string& name, std::string_view signal, bool may_skip) {
    std::string text = fmt::format(R"(wait_for: {{signal: {}, key: "{{{{ params.key }}}}")", signal);
    if (dice_.percent(60)) {
      facts.lengths[name] = dice_.one_of<Duration>({1s, 5s, 20s, 90s});
      text += ", timeout: " + format_duration(facts.lengths[name]);
      if (may_skip && dice_.percent(40)) text += ", on_timeout: skip";
    }
    return text + "}";
  }

  std::string question() {
    return fmt::format("ask: {{question: How many, schema: {{type: integer}}{}}}",
                       any_of({"", "", ", timeout: 20s"}));
  }

  std::string child(const std::string& dag, const std::string& call) {
    const std::string customer = dag == id_ || dice_.percent(70) ? "{{ params.customer }}" : "anyone";
    return fmt::format(
        R"(dag: {}, params: {{who: "{{{{ params.who }}}}.{}", key: "{{{{ params.key }}}}", customer: "{}"}}{})",
        dag, call, customer, any_of({"", "", "", ", timeout: 5s", ", timeout: 1m"}));
  }

  std::string agent(const std::string& name) {
    std::set<std::string> own;
    std::string answers;
    unsigned made = 0;
    for (unsigned turns = dice_.between(1, 2); turns > 0; --turns) {
      std::vector<std::string> calls;
      for (unsigned left = dice_.between(1, 2); left > 0; --left) {
        const std::string tool =
            !below_.empty() && dice_.percent(35)
                ? "delegate"
                : any_of({"pay", "refund", "nap", "hear", "hear", "order", "order", "consult"});
        calls.push_back(fmt::format("{{tool: {}, arguments: {{n: {}c{}}}}}", tool, name, made++));
        ++facts.calls[fmt::format("{} {}", name, tool)];
        own.insert(tool);
      }
      answers += fmt::format("{{calls: [{}]}}, ", fmt::join(calls, ", "));
    }
    tools_.insert(own.begin(), own.end());
    models_ += fmt::format("  m{}: {{api: scripted, answers: [{}Done.]}}\n", name, answers);
    agents_ += fmt::format("  a{0}: {{model: m{0}, tools: [{1}]}}\n", name, fmt::join(own, ", "));
    return fmt::format("agent: a{}, prompt: Go.{}", name, on_interrupt());
  }

  std::string body_of_tool(const std::string& tool) {
    const std::string parallel = any_of({"", ", parallel: true"});
    const std::string request = fmt::format(
        R"(command: [{}, "{{{{ params.who }}}}.{{{{ args.n }}}}", "{{{{ params.key }}}}"], timeout: 40s{})",
        tool, parallel);
    if (tool == "nap") return sleep(tool) + parallel;
    if (tool == "hear") return wait_for(tool, "reply", false) + parallel;
    if (tool == "consult") return question() + parallel;
    if (tool == "delegate") return child(dice_.among(below_), "{{ args.n }}") + parallel;
    if (tool == "order") return request + ", " + wait_for(tool, "done", false);
    return tool == "refund" ? request + ", approvers: [ana, bob, cy], approvals: 2" : request;
  }

  Dice& dice_;
  const std::string_view id_;
  const std::vector<std::string> below_;
  std::string models_;
  std::string agents_;
  std::set<std::string> tools_;
};

}  // namespace

WaitingDags write_waiting_dags(const std::string& folder, Dice& dice, Chronicle& chronicle) {
  WaitingDags dags;
  std::vector<std::string> below;
  for (const char* id : {"leaf", "middle", "top"}) {
    WaitingDagWriter writer(dice, id, below);
    const std::string text = writer.write();
    chronicle.tell("file      {}.yaml\n{}", id, text);
    const std::string path = fmt::format("{}/{}.yaml", folder, id);
    std::remove(path.c_str());
    PERDURE_CHECK(std::ofstream(path) << text);
    dags.emplace(id, std::move(writer.facts));
    below.emplace_back(id);
  }
  return dags;
}

}  // namespace perdure
