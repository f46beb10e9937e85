// A seed has two parts: people and faults do their worst, and then all is calm and every run must end.

#include "tests/simulation/simulation.hpp"

#include <algorithm>

#include "tests/simulation/actions.hpp"

namespace perdure {
namespace {

using namespace std::chrono_literals;

thread_local Dice nonce_dice(0);

// Each seed leaves some actions out, so that the others get further.
std::vector<const PeoplesAction*> draw_repertoire(Dice& dice) {
  std::vector<const PeoplesAction*> lots;
  for (const PeoplesAction& action : peoples_actions()) {
    const unsigned fondness = dice.one_of({0U, 1U, 1U, 1U, 3U});
    lots.insert(lots.end(), std::size_t{action.weight} * fondness, &action);
  }
  return lots;
}

void take_some_action(People& people, const std::vector<const PeoplesAction*>& repertoire) {
  Dice& dice = people.dice;
  const std::string run = dice.among(people.runs);
  const Json status = dice.percent(80) ? people.look(run) : people.last_seen(run);
  if (status.is_null()) {
    people.start_run(run);
    return;
  }
  people.machine.pass(dice.up_to(dice.one_of<Duration>({0ms, 5ms, 100ms})));
  for (int tries = 0; tries < 8 && !repertoire.empty(); ++tries) {
    const PeoplesAction& action = *dice.among(repertoire);
    if (!action.take(people, status)) continue;
    people.stage.chronicle.count(fmt::format("people: {}", action.name));
    return;
  }
}

void play_storm(People& people) {
  Dice& dice = people.dice;
  const std::vector<const PeoplesAction*> repertoire = draw_repertoire(dice);
  for (unsigned runs = dice.one_of({1U, 1U, 2U}); runs > 0; --runs)
    people.start_run(people.runs.emplace_back(fmt::format("r{}", people.runs.size() + 1)));
  for (unsigned turns = dice.between(3, 20); turns > 0 && !people.stage.chronicle.violation(); --turns) {
    people.machine.pass(dice.up_to(dice.one_of<Duration>({1ms, 20ms, 500ms, 2s, 10s, 90s})));
    if (!people.stage.chronicle.violation()) take_some_action(people, repertoire);
  }
}

// Does what the run asks of people, and no more. Returns whether it has ended with nothing open.
bool attend_to(People& people, const std::string& run) {
  const Json status = people.look(run);
  if (status.is_null()) {
    people.start_run(run);
    return false;
  }
  const JsonArray& interrupts = status.at("interrupts").as_array();
  for (const Json& interrupt : interrupts) let_go_on(people, interrupt);
  const bool has_ended = !status.at("ended_at").is_null();
  if (interrupts.empty() && !has_ended && status.at("active") == false)
    people.post("resume", {Verb::kResume, run}, fmt::format("runs/{}/resume", run), {});
  return has_ended && interrupts.empty();
}

// A round is longer than any wait that a DAG asks for, and a run needs one for each question in a row.
void play_calm(People& people) {
  constexpr int kMostRounds = 200;
  Chronicle& chronicle = people.stage.chronicle;
  chronicle.tell("          all is calm");
  people.stage.climate = {.whims = people.stage.climate.whims, .repeats = people.stage.climate.repeats};
  std::vector<std::string> unfinished = people.runs;
  for (int round = 0; round < kMostRounds && !unfinished.empty() && !chronicle.violation(); ++round) {
    people.machine.pass(round % 4 == 0 ? 10min : 2s);
    if (round == 0 && people.machine.owes_replies())
      chronicle.violate(Guarantee::kEnding, "a request has no reply");
    std::erase_if(unfinished, [&](const std::string& run) { return attend_to(people, run); });
  }
  if (!unfinished.empty()) chronicle.violate(Guarantee::kEnding, "{} does not end", unfinished.front());
  for (const std::string& run : people.runs) {
    const Json& status = people.last_seen(run);
    if (chronicle.violation()) return;
    chronicle.count(fmt::format("a run ended as {}", json_text(status, "state")));
    for (const Json& task : status.at("tasks").as_array()) {
      if (task.at("ended_at").is_null())
        chronicle.violate(Guarantee::kEnding, "{} has ended, and its task {} has not", run,
                          json_text(task, "id"));
      if (!task.at("error").is_null())
        chronicle.count(fmt::format("a task ended with {}", json_text(task.at("error"), "type")));
    }
  }
}

}  // namespace

void seed_random_bytes(std::uint64_t seed) { nonce_dice = Dice(~seed); }

void simulate(std::uint64_t seed, Sabotage sabotage, const std::string& folder, Chronicle& chronicle) {
  seed_random_bytes(seed);
  Stage stage(seed, sabotage, chronicle);
  Machine machine(stage);
  People people(stage, machine, folder);
  Blueprint blueprint = draw_blueprint(stage.dice);
  if (stage.has_external_steps) make_tasks_external(blueprint, stage.dice);
  people.save_file(std::move(blueprint));
  play_storm(people);
  play_calm(people);
  if (!chronicle.violation()) stage.checker.promises.audit(true);
}

}  // namespace perdure

// The linker puts this in the place of OpenSSL's generator, since a run's nonce decides the jitter of its
// retries. Records' salts come from the kernel, and decide nothing.
extern "C" int __wrap_RAND_bytes(unsigned char* bytes, int count) {  // NOLINT(readability-identifier-naming)
  std::generate_n(bytes, count, [] { return static_cast<unsigned char>(perdure::nonce_dice.roll()); });
  return 1;
}
