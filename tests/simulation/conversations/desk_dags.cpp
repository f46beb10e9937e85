#include <array>
#include <cstdio>
#include <filesystem>
#include <fstream>

#include "engine/base/check.hpp"
#include "tests/simulation/conversations/desk.hpp"

namespace perdure {
namespace {

// An answer that uses all its output costs 1, and its input a little more.
constexpr std::string_view kDeskDag = R"(include: parts/budget.yaml
params: {{customer: x}}
{limit}
budgets:
  own: {{cost: {cost}, per: hour, by: "{{{{ params.customer }}}}", on_spent: {on_spent}}}
models:
  m:
    api: openai-chat
    name: m
    base_url: http://provider.invalid/v1
    price: {{input: 50, output: 20000}}
    settings: {{max_tokens: 50, user: "{{{{ run.id }}}}"}}
    {model}
tools:
  look: {{command: [look], effect: read}}
  pay: {{command: [pay, "{{{{ args.order }}}}"], parameters: {{type: object}}}}
agents:
  a: {{model: m, instructions: a, tools: [look, pay]{context}}}
  b: {{model: m, instructions: b, tools: [look, pay]{context}}}
tasks:
)";

void write_desk_file(const std::string& path, const std::string& text, Chronicle& chronicle) {
  chronicle.tell("file      {}\n{}", path.substr(path.rfind('/') + 1), text);
  std::remove(path.c_str());
  PERDURE_CHECK(std::ofstream(path) << text);
}

std::string desk_task(std::string_view id, bool has_session, Dice& dice) {
  std::string text =
      fmt::format(R"(  {0}: {{agent: {0}, prompt: "<{{{{ run.id }}}}/{0}>", retry_delay: 1s)", id);
  text += dice.one_of({"", ", retries: 2"});
  text += dice.one_of({"", ", on_interrupt: wait"});
  text += dice.one_of({"", "", "", ", timeout: 8s"});
  if (id == "b") text += dice.one_of({"", ", depends_on: a"});
  if (has_session) text += R"(, session: "{{ params.customer }}")";
  return text + "}\n";
}

}  // namespace

DeskDags::DeskDags(const std::string& folder, Dice& dice, Chronicle& chronicle)
    : shared_cost(dice.one_of({12U, 40U, 1000U, 1000U})), own_cost(dice.one_of({5U, 20U, 1000U, 1000U})) {
  std::filesystem::create_directory(folder + "/parts");
  const char* const when_spent = dice.one_of({"fail", "fail", "wait"});
  write_desk_file(
      folder + "/parts/budget.yaml",
      fmt::format("budgets:\n  all: {{cost: {}, per: hour, on_spent: {}}}\n", shared_cost, when_spent),
      chronicle);
  for (const char* id : {"desk", "till"}) {
    const bool sessions = has_sessions[id] = id == std::string_view("desk") || dice.percent(50);
    const std::array<const char*, 4> drawn{
        dice.one_of({"", "", "max_active_runs: 1", "max_active_runs: 2"}),
        dice.one_of({"fail", "fail", "wait"}),
        dice.one_of({"", "", "max_concurrency: 1", "rate: {requests: 2, per: 3s}"}),
        dice.one_of({"", ", context: {max_tokens: 3000}"})};
    std::string text = fmt::format(fmt::runtime(kDeskDag), fmt::arg("limit", drawn[0]),
                                   fmt::arg("cost", own_cost), fmt::arg("on_spent", drawn[1]),
                                   fmt::arg("model", drawn[2]), fmt::arg("context", drawn[3]));
    text += desk_task("a", sessions, dice);
    if (dice.percent(40)) text += desk_task("b", sessions, dice);
    write_desk_file(fmt::format("{}/{}.yaml", folder, id), text, chronicle);
  }
}

}  // namespace perdure
