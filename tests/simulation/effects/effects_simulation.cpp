// People start runs whose calls have checks and undos, and retry, clear, cancel and undo them, while the
// daemons crash and the receiver is late or unclear. They tell the truth about what it has. Then all is calm,
// runs are undone and retried once more, and every run must end.

#include <algorithm>

#include "tests/simulation/effects/judge.hpp"
#include "tests/simulation/simulation.hpp"
#include "tests/simulation/waits/site.hpp"

namespace perdure {
namespace {

using namespace std::chrono_literals;

class EffectsPlay {
 public:
  EffectsPlay(std::uint64_t seed, std::unique_ptr<Site> site, const std::string& folder, Chronicle& chronicle)
      : chronicle_(chronicle),
        dice_(seed ^ 0xeffe'c755),
        dags_(write_dags_with_effects(folder, dice_, chronicle)),
        watch_(dags_.limits, site->onlooker(), chronicle),
        judge_(dags_, receiver_, watch_, site->onlooker(), chronicle),
        site_(std::move(site)) {
    watch_.limits_active_runs = !site_->has_commands();
    receiver_.faults = dice_.one_of({0U, 20U, 45U});
    receiver_.blind_checks = dice_.one_of({0U, 15U, 65U});
    receiver_.closed_gates = dice_.one_of({30U, 80U});
    site_->open({.folder = folder,
                 .make_operators =
                     [this](FakeLoop& loop, MemberId /*member*/) {
                       return std::make_unique<EffectsOperators>(loop, dice_, receiver_);
                     },
                 .on_commit = [this](const std::vector<Write>& writes) { watch_.on_commit(writes); }});
  }

  void storm() {
    const unsigned faults = dice_.one_of({0U, 10U, 25U});
    const unsigned meddling = dice_.one_of({10U, 30U, 55U});
    for (unsigned turns = dice_.between(15, 50); turns > 0 && !chronicle_.violation(); --turns) {
      if (dice_.percent(is_undoing() ? 2 * faults : faults)) {
        if (is_undoing()) chronicle_.count("a fault in the middle of an undo");
        site_->strike();
      } else if (watch_.runs.empty() || dice_.percent(watch_.runs.size() < 4 ? 20 : 4)) {
        trigger();
      } else if (dice_.percent(meddling)) {
        meddle();
      } else if (const std::vector<Json> open = inbox(); !open.empty()) {
        answer(dice_.among(open));
      }
      site_->pass(dice_.up_to(dice_.one_of<Duration>({0ms, 20ms, 500ms, 3s, 12s})));
    }
  }

  void calm() {
    site_->calm_down();
    chronicle_.tell("          all is calm");
    receiver_.faults = receiver_.blind_checks = receiver_.closed_gates = 0;
    let_all_end();
    for (const auto& [who, run] : watch_.runs) {
      // A child that had failed may have been cancelled by its parent since, which its status does not show.
      const bool is_due =
          who == run.id && dags_.by_id.at(run.dag).undoes_on_failure && run.state() == "failed";
      if (is_due && json_member(run.status, "undo") == nullptr && run.waits("child").empty())
        chronicle_.violate(Guarantee::kUndo, "{} has failed for good, and was not undone", who);
    }
    for (const char* verb : {"undo", "retry"}) {
      for (const auto& [who, run] : watch_.runs) {
        if (who == run.id && dice_.percent(50)) command(run, verb, "");
      }
      let_all_end();
    }
  }

  void audit() {
    site_->pass(65s);
    site_->audit();
    const Store& store = site_->onlooker().store();
    for (const auto& [who, run] : watch_.runs) {
      const Trail trail = **store.read_trail(run.id);
      if (const auto verified = verify_chain(run.id, trail.records, trail.run.head); !verified)
        chronicle_.violate(Guarantee::kChain, "{}", verified.error().message);
      if (!run.has_ended()) return chronicle_.violate(Guarantee::kEnding, "{} goes on by itself", who);
      judge_.check_ending(run);
    }
    for (const char* prefix : {"job/", "waiter/", "concurrency/", "placed/"}) {
      if (const auto rows = store.metadata_under(prefix); !rows->empty())
        chronicle_.violate(Guarantee::kEnding, "the row {} is left", rows->begin()->first);
    }
  }

 private:
  Timestamp now() const { return chronicle_.clock->now(); }

  static bool is_being_undone(const WatchedRun& run) {
    return !run.has_ended() && json_member(run.status, "undo") != nullptr;
  }

  bool is_undoing() const {
    return std::ranges::any_of(watch_.runs, [](const auto& each) {
      return is_being_undone(each.second) && each.second.state() == "running";
    });
  }

  void let_all_end() {
    constexpr int kMostRounds = 400;
    for (int round = 0; !chronicle_.violation(); ++round) {
      site_->pass(round == 0 ? kTimeToCatchUp : 10s);
      const auto open = std::ranges::find_if(watch_.runs, [this](const auto& each) {
        const WatchedRun& run = each.second;
        return !run.has_ended() || !run.status.at("interrupts").as_array().empty() ||
               run.changed_at + 15s > now();
      });
      if (open == watch_.runs.end()) return;
      if (round == kMostRounds) chronicle_.violate(Guarantee::kEnding, "{} does not end", open->first);
      for (const Json& interrupt : inbox()) answer(interrupt);
    }
  }

  void trigger() {
    const std::string id = fmt::format("r{}", dice_.below(4));
    const JsonObject params{{"who", id}, {"customer", dice_.one_of({"x", "x", "x", "y"})}};
    const JsonObject body{{"dag", dice_.one_of({"top", "middle", "middle", "leaf", "leaf"})},
                          {"run_id", id},
                          {"params", params}};
    site_->post(kSimulatedUser, "runs", body, [this, id](int status, const Json& reply) {
      if (status == 400 || status == 422)
        chronicle_.violate(Guarantee::kEnding, "{} is refused: {}", id, to_json(reply));
    });
  }

  // A few commands in quick succession, mostly to a run at the top and mostly such as fit its state.
  void meddle() {
    const WatchedRun* run = &dice_.among(watch_.runs).second;
    while (run->who != run->id && dice_.percent(75)) run = watch_.find(parent_of(run->who));
    for (unsigned left = dice_.between(1, 3); left > 0; --left) {
      const std::string_view verb =
          run->has_ended() != dice_.percent(15)
              ? dice_.one_of({"undo", "undo", "undo", "retry", "retry", "retry", "clear"})
              : dice_.one_of({"cancel", "cancel --undo", "cancel --undo", "retry", "clear", "resume"});
      const std::string task(json_text(dice_.among(run->status.at("tasks").as_array()), "id"));
      const bool takes_task = verb == "undo" || verb == "retry" || verb == "clear";
      command(*run, verb, takes_task && dice_.percent(40) ? task : "");
      site_->pass(dice_.up_to(dice_.one_of<Duration>({0ms, 5ms, 100ms, 2s, 10s})));
    }
  }

  void command(const WatchedRun& run, std::string_view verb, const std::string& task) {
    JsonObject body;
    if (!task.empty()) body["task"] = task;
    if (verb == "cancel --undo") body["undo"] = true;
    if (verb != "cancel" && verb != "resume") ++watch_.reopenings[run.who];
    judge_.note_command(run.who, verb);
    const std::string what = fmt::format("{} of {}", verb,
                                         is_being_undone(run) ? "an undo"
                                         : run.who == run.id  ? "a run"
                                                              : "a child");
    site_->post(kSimulatedUser, fmt::format("runs/{}/{}", run.id, verb.substr(0, verb.find(' '))), body,
                [this, what](int status, const Json& /*reply*/) {
                  chronicle_.count(fmt::format("{}: {}", status < 300 ? "accepted" : "refused", what));
                });
  }

  // Each has the params of its run added.
  std::vector<Json> inbox() const {
    std::vector<Json> open;
    for (const auto& each : watch_.runs) {
      for (const Json& interrupt : each.second.status.at("interrupts").as_array())
        open.emplace_back(interrupt).as_object()["params"] = each.second.status.at("params");
    }
    return open;
  }

  // Nobody answers about a call or an undo that is still on its way.
  void answer(const Json& interrupt) {
    const AskedCall call = judge_.call_behind(interrupt);
    if (call.effect != nullptr && receiver_.is_on_its_way(*call.effect)) return;
    const std::string_view kind = json_text(interrupt, "kind");
    const bool is_of_undo = json_text(interrupt, "task") == "@undo";
    std::string_view verb = dice_.percent(8) ? "reject" : "approve";
    JsonObject body;
    if (kind == "outcome_unknown") {
      verb = "resolve";
      const bool has_run = call.effect != nullptr && (!is_of_undo || call.effect->undone_at);
      body["outcome"] = has_run ? "ran" : "not_ran";
      if (has_run) body["output"] = to_json(JsonObject{{"id", call.effect->id}});
    } else if (kind == "question" && verb != "reject") {
      verb = "answer";
      body["value"] = word_for(interrupt, call);
    } else if (!is_of_undo && would_repeat(interrupt, call)) {
      verb = "reject";
    }
    site_->post(kSimulatedUser, fmt::format("interrupts/{}/{}", json_text(interrupt, "id"), verb), body,
                [this, verb](int status, const Json& /*reply*/) {
                  chronicle_.count(fmt::format("{}: {}", status < 300 ? "accepted" : "refused", verb));
                });
  }

  bool would_repeat(const Json& interrupt, const AskedCall& call) const {
    if (call.traits == nullptr) return true;
    const Json& params = interrupt.at("params");
    const std::string_view who = json_text(params, "who");
    if (call.traits->is_keyed) {
      return receiver_.standing(fmt::format("{} {} {}", json_text(interrupt, "dag"),
                                            json_text(interrupt, "tool"), json_text(params, "customer"))) !=
             nullptr;
    }
    const std::string name = interrupt.at("agent").is_null()
                                 ? fmt::format("{}{}", task_in_file(call.task), json_text(interrupt, "item"))
                                 : std::string(json_text(interrupt.at("arguments"), "n"));
    return receiver_.standing(fmt::format("{}.{}", who, name)) != nullptr;
  }

  std::string word_for(const Json& question, const AskedCall& call) {
    if (dice_.percent(8)) return "stop";
    const JsonArray& words = question.at("schema").at("enum").as_array();
    if (words.front() == "ran") return call.effect != nullptr ? "ran" : "not_ran";
    if (call.effect != nullptr && call.effect->undone_at) return "undone";
    return std::string(words.at(dice_.percent(40) ? 0 : dice_.below(words.size() - 1)).as_string());
  }

  Chronicle& chronicle_;
  Dice dice_;
  const EffectsDags dags_;
  RunWatch watch_;
  EffectsReceiver receiver_{dags_, dice_, chronicle_};
  EffectsJudge judge_;
  std::unique_ptr<Site> site_;
};

}  // namespace

void simulate_effects(std::uint64_t seed, bool several_owners, Sabotage sabotage, const std::string& folder,
                      Chronicle& chronicle) {
  seed_random_bytes(seed);
  EffectsPlay play(seed, make_site(seed, several_owners, sabotage, chronicle), folder, chronicle);
  play.storm();
  if (!chronicle.violation()) play.calm();
  if (!chronicle.violation()) play.audit();
}

std::vector<std::string> situations_missing_among_effects(const Tallies& tallies, bool several_owners) {
  std::vector<std::string> needed{
      // Checks.
      "a check that found a call", "a check that found an undo", "a check that could not tell",
      "a check that found nothing, with a call on its way",
      "a check that found nothing, with an undo on its way", "a call sent again after its check",
      "an undo sent again after its check", "a person asked after a check", "a check cut short by a cancel",
      // Undos.
      "an undo after a failure", "an undo after a timeout", "an undo of one task", "an undo in a child",
      "an undo of a call that broke off", "an undo after that of a later call",
      "an undo after that of a later call in another run", "an undo past an effect that may stand",
      "an undo of a result that another run has reused", "an undo that is done", "an undo that is stopped",
      "a ledger that says undone", "a ledger that says undoing",
      // What follows them.
      "an undone call made again", "a key used again after an undo", "a success after an undo",
      "a result reused", "a result reused from another run", "a call that reads the result of another",
      // People.
      "an undo was told: ran", "an undo was told: not_ran", "an undo was told: keep",
      "an undo was told: undone", "an undo was told: undo", "an undo was told: retry",
      "an undo was told: stop", "accepted: resolve", "accepted: approve", "accepted: undo of a run",
      "accepted: undo of a child", "accepted: cancel --undo of a run", "accepted: cancel of an undo",
      "accepted: retry of a run", "accepted: clear of a run", "refused: retry of an undo",
      // Faults.
      "a crash", "an orderly stop completed", "a fault in the middle of an undo"};
  if (several_owners) {
    needed.insert(needed.end(), {"a lost lease", "a request in a mailbox"});
  } else {
    needed.insert(needed.end(), {"a crash before a write", "a crash after a write"});
  }
  std::erase_if(needed, [&](const std::string& situation) { return tallies.contains(situation); });
  return needed;
}

}  // namespace perdure
