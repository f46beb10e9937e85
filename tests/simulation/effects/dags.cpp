#include "tests/simulation/effects/dags.hpp"

#include <fmt/format.h>

#include <fstream>

#include "engine/base/check.hpp"

namespace perdure {
namespace {

class EffectsDagWriter {
 public:
  EffectsDagWriter(Dice& dice, std::vector<std::string> below) : dice_(dice), below_(std::move(below)) {}

  std::string write() {
    std::string text = "params: {who: null, customer: null}\n";
    facts.undoes_on_failure = dice_.percent(55);
    if (facts.undoes_on_failure) text += "on_failure: undo\n";
    if (dice_.percent(20)) text += fmt::format("timeout: {}\n", any_of({"3s", "12s", "1m"}));
    if (dice_.percent(12)) text += fmt::format("max_active_runs: {}\n", limits.max_active_runs.emplace(1));
    if (dice_.percent(12)) {
      text += fmt::format("concurrency: {{key: \"{{{{ params.customer }}}}\", limit: {}}}\n",
                          limits.key_limit.emplace(1));
    }
    text += "tasks:\n";
    const unsigned tasks = dice_.between(2, below_.empty() ? 3 : 4);
    for (unsigned number = 0; number < tasks; ++number) text += task(number, number + 1 == tasks);
    text += readable_.empty() ? "output: {id: 0}\n"
                              : fmt::format("output: \"{{{{ tasks.{}.output }}}}\"\n", *readable_.begin());
    if (!models_.empty()) text += fmt::format("models:\n{}agents:\n{}tools:\n", models_, agents_);
    for (const std::string& tool : tools_) {
      text += fmt::format("  {}: {{parameters: {{type: object, properties: {{n: {{type: string}}}}}}, {}}}\n",
                          tool, body_of_tool(tool));
    }
    return text;
  }

  EffectsDag facts;
  WaitingDag limits;

 private:
  std::string any_of(std::initializer_list<const char*> choices) { return dice_.one_of(choices); }

  std::string task(unsigned number, bool is_last) {
    const std::string name = fmt::format("t{}", number);
    std::set<std::string>& above = facts.above[name];
    std::string text = fmt::format("  {}: {{", name);
    if (number > 0 && dice_.percent(80)) {
      const std::string upstream = fmt::format("t{}", dice_.percent(70) ? number - 1 : dice_.below(number));
      above = facts.above.at(upstream);
      above.insert(upstream);
      text += fmt::format("depends_on: [{}], ", upstream);
    }
    text += is_last && dice_.percent(35) ? "command: [gate]" : work_of(name);
    if (dice_.percent(25)) text += ", retries: 1, retry_delay: " + any_of({"1s", "90s"});
    return text + "}\n";
  }

  std::string work_of(const std::string& name) {
    const std::string on_interrupt = any_of({", on_interrupt: wait", ""});
    const unsigned lot = dice_.below(below_.empty() ? 75 : 100);
    if (lot < 32) return agent(name) + on_interrupt;
    const bool has_instances = dice_.percent(20);
    const std::string call = has_instances ? name + "{{ item }}" : name;
    const std::string work = lot < 75 ? effect(name, call, input_of(name)) + ", output: json" : child(call);
    if (lot < 75) facts.calls[name] = has_instances ? std::vector{name + "a", name + "b"} : std::vector{name};
    if (!has_instances) readable_.insert(name);
    return (has_instances ? "for_each: [a, b], " : "") + work + on_interrupt;
  }

  std::string input_of(const std::string& name) {
    for (const std::string& upstream : facts.above.at(name)) {
      if (readable_.contains(upstream) && dice_.percent(50))
        return fmt::format("{{{{ tasks.{}.output.id }}}}", upstream);
    }
    return "0";
  }

  std::string check() {
    const bool is_partial = dice_.percent(10);
    return fmt::format(R"(check: {{command: [find, "{{{{ call.idempotency_key }}}}"{}], tries: {}, )"
                       R"(ran_when: reply.body.ran == true, result: reply.body.result{}}})",
                       is_partial ? ", ran-only" : "", kTriesOfChecks,
                       is_partial ? "" : ", not_ran_when: reply.body.ran == false");
  }

  std::string effect(const std::string& name, const std::string& call, const std::string& input) {
    using enum EffectTraits::Undo;
    const EffectTraits& traits =
        facts.traits[name] = {.has_check = dice_.percent(75),
                              .undo = dice_.one_of({kNone, kKeep, kSent, kSent, kSent, kSent, kSent, kSent}),
                              .undo_has_check = dice_.percent(65),
                              .undo_needs_approval = dice_.percent(12),
                              .is_keyed = name == "voucher",
                              .is_idempotent = name != "voucher" && dice_.percent(10)};
    const std::string timeout = format_duration(kTimeoutOfEffects);
    std::string text =
        fmt::format(R"(command: [act, {}, "{{{{ params.who }}}}", "{}", "{{{{ params.customer }}}}", "{}"], )"
                    "effect: {}, timeout: {}",
                    name, call, input, traits.is_idempotent ? "idempotent" : "once", timeout);
    if (traits.is_keyed) text += R"(, key: "{{ params.customer }}")";
    if (traits.has_check) text += ", " + check();
    if (traits.undo != kSent) return text + (traits.undo == kKeep ? ", undo: keep" : "");
    text += fmt::format(R"(, undo: {{command: [revert, "{{{{ call.idempotency_key }}}}"{}], timeout: {})",
                        any_of({"", R"(, "{{ result.id }}")"}), timeout);
    if (traits.undo_has_check) text += ", " + check();
    return text + (traits.undo_needs_approval ? ", approval: always}" : "}");
  }

  std::string child(const std::string& call) {
    const std::string dag = dice_.among(below_);
    return fmt::format(
        R"(dag: {}, params: {{who: "{{{{ params.who }}}}.{}", customer: "{{{{ params.customer }}}}"}}{})",
        dag, call, any_of({"", "", "", "", "", ", timeout: 5s"}));
  }

  // All calls of `voucher` have the same arguments, so that one takes the result of another.
  std::string agent(const std::string& name) {
    std::set<std::string> own;
    std::string answers;
    unsigned made = 0;
    for (unsigned turns = dice_.between(1, 2); turns > 0; --turns) {
      std::vector<std::string> calls;
      for (unsigned left = dice_.between(1, 2); left > 0; --left) {
        const std::string tool =
            !below_.empty() && dice_.percent(15) ? "delegate" : any_of({"pay", "mail", "voucher"});
        const std::string call = tool == "voucher" ? tool : fmt::format("{}c{}", name, made++);
        calls.push_back(fmt::format("{{tool: {}, arguments: {{n: {}}}}}", tool, call));
        own.insert(tool);
      }
      answers += fmt::format("{{calls: [{}]}}, ", fmt::join(calls, ", "));
    }
    tools_.insert(own.begin(), own.end());
    models_ += fmt::format("  m{}: {{api: scripted, answers: [{}Done.]}}\n", name, answers);
    agents_ += fmt::format("  a{0}: {{model: m{0}, tools: [{1}]}}\n", name, fmt::join(own, ", "));
    return fmt::format("agent: a{}, prompt: Go.{}", name, any_of({"", "", "", "", ", timeout: 6s"}));
  }

  std::string body_of_tool(const std::string& tool) {
    const std::string parallel = any_of({"", "", ", parallel: true"});
    return (tool == "delegate" ? child("{{ args.n }}") : effect(tool, "{{ args.n }}", "0")) + parallel;
  }

  Dice& dice_;
  const std::vector<std::string> below_;
  std::set<std::string> readable_;  // The tasks whose output has the id of an effect.
  std::string models_;
  std::string agents_;
  std::set<std::string> tools_;
};

}  // namespace

EffectsDags write_dags_with_effects(const std::string& folder, Dice& dice, Chronicle& chronicle) {
  EffectsDags dags;
  std::vector<std::string> below;
  for (const char* id : {"leaf", "middle", "top"}) {
    EffectsDagWriter writer(dice, below);
    const std::string text = writer.write();
    chronicle.tell("file      {}.yaml\n{}", id, text);
    const std::string path = fmt::format("{}/{}.yaml", folder, id);
    std::remove(path.c_str());
    PERDURE_CHECK(std::ofstream(path) << text);
    dags.by_id.emplace(id, std::move(writer.facts));
    dags.limits.emplace(id, std::move(writer.limits));
    below.emplace_back(id);
  }
  return dags;
}

}  // namespace perdure
