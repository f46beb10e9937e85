// People start runs that share sessions and budgets, tell their agents things, and retry, clear and cancel
// them, while the daemons crash and the provider refuses long requests. Then all is calm, and every run must
// end.

#include <algorithm>

#include "tests/simulation/conversations/desk.hpp"
#include "tests/simulation/simulation.hpp"
#include "tests/simulation/waits/site.hpp"

namespace perdure {
namespace {

using namespace std::chrono_literals;

class ConversationsPlay {
 public:
  ConversationsPlay(std::uint64_t seed, std::unique_ptr<Site> site, const std::string& folder,
                    Chronicle& chronicle)
      : chronicle_(chronicle),
        dice_(seed ^ 0xc0'4e45),
        dags_(folder, dice_, chronicle),
        desk_(dags_, dice_, site->onlooker(), chronicle),
        site_(std::move(site)) {
    desk_.faults = dice_.one_of({0U, 5U, 15U});
    desk_.window_bytes = dice_.one_of({9000U, 14000U});
    site_->open({.folder = folder,
                 .make_operators =
                     [this](FakeLoop& loop, MemberId /*member*/) {
                       return std::make_unique<DeskOperators>(loop, dice_, desk_);
                     },
                 .on_commit = [this](const std::vector<Write>& writes) { desk_.on_commit(writes); }});
  }

  void storm() {
    const unsigned faults = dice_.one_of({0U, 8U, 20U});
    for (unsigned turns = dice_.between(15, 50); turns > 0 && !chronicle_.violation(); --turns) {
      if (dice_.percent(faults)) {
        site_->strike();
      } else if (desk_.runs.empty() || dice_.percent(30)) {
        trigger();
      } else if (dice_.percent(50)) {
        meddle();
      } else {
        answer_some(50);
      }
      site_->pass(dice_.up_to(dice_.one_of<Duration>({0ms, 20ms, 500ms, 3s, 12s})));
    }
  }

  // Those that still wait for a budget after its next period are cancelled.
  void calm() {
    constexpr int kNewPeriodRound = 6;
    constexpr int kMostRounds = 200;
    site_->calm_down();
    chronicle_.tell("          all is calm");
    desk_.faults = 0;
    for (int round = 0; !chronicle_.violation(); ++round) {
      site_->pass(30s);
      const auto open = std::ranges::find_if(
          desk_.runs, [](const auto& each) { return each.second.status.at("ended_at").is_null(); });
      if (open == desk_.runs.end()) return;
      if (round == kMostRounds) chronicle_.violate(Guarantee::kEnding, "{} does not end", open->first);
      answer_some(100);
      for (const auto& [id, run] : desk_.runs) {
        if (round < kNewPeriodRound ||
            std::ranges::none_of(run.status.at("tasks").as_array(), waits_for_budget))
          continue;
        if (std::exchange(waits_an_hour_, false)) {
          site_->pass(1h);
          chronicle_.count("a new period");
          break;
        }
        post("runs/" + id + "/cancel", {});
      }
    }
  }

  void audit() {
    site_->pass(65s);
    site_->audit();
    std::uint64_t answers = 0;
    for (const auto& [id, run] : desk_.runs) {
      for (const auto& [name, task] : run.tasks) {
        if (task.state == "success" && !std::ranges::includes(task.heard, task.messages))
          chronicle_.violate(Guarantee::kMessage, "{}/{} has succeeded without a message", id, name);
        answers += recorded_answers(fmt::format("{}/{}", id, name));
      }
    }
    const Json reported = site_->onlooker().get("usage").at("total").at("model_calls");
    if (reported != answers)
      chronicle_.violate(Guarantee::kBudget, "the report has {} answers of {}", to_json(reported), answers);
    const auto rows = site_->onlooker().store().metadata_under("session/");
    for (const auto& [name, value] : *rows) {
      if (name.find("/queue/") != std::string::npos || value.find("held") != std::string::npos)
        chronicle_.violate(Guarantee::kEnding, "the row {} is left: {}", name, value);
    }
  }

 private:
  std::uint64_t recorded_answers(const std::string& task) {
    const Json journal = site_->onlooker().journal(task);
    return static_cast<std::uint64_t>(
        std::ranges::count_if(journal.at("steps").as_array(),
                              [](const Json& step) { return json_member(step, "text") != nullptr; }));
  }

  void post(const std::string& path, const JsonObject& body, std::function<void()> accepted = {}) {
    site_->post(kSimulatedUser, path, body,
                [this, path, then = std::move(accepted)](int status, const Json& reply) {
                  if (path == "runs" && status == 400)
                    chronicle_.violate(Guarantee::kEnding, "a run is refused: {}", to_json(reply));
                  if (status >= 300) return;
                  chronicle_.count("accepted: " + path.substr(path.rfind('/') + 1));
                  if (then) then();
                });
  }

  void trigger() {
    const JsonObject params{{"customer", dice_.one_of({"x", "x", "x", "y"})}};
    post("runs", {{"dag", dice_.one_of({"desk", "desk", "till"})},
                  {"run_id", fmt::format("r{}", dice_.below(8))},
                  {"params", params}});
  }

  void meddle() {
    auto& [id, run] = dice_.among(desk_.runs);
    auto& [name, task] = dice_.among(run.tasks);
    const std::string_view verb = dice_.one_of({"tell", "tell", "tell", "retry", "retry", "clear", "cancel"});
    if (verb != "tell") {
      run.is_reopened |= verb != "cancel";
      const bool names_task = verb == "clear" && dice_.percent(60);
      return post(fmt::format("runs/{}/{}", id, verb),
                  names_task ? JsonObject{{"task", name}} : JsonObject());
    }
    const std::string text = fmt::format("<message {}>", ++messages_);
    post(fmt::format("runs/{}/tasks/{}/tell", id, name), {{"text", text}},
         [&told = task.messages, text] { told.insert(text); });
  }

  void answer_some(unsigned percent) {
    std::vector<Json> open;
    for (const auto& each : desk_.runs) {
      for (const Json& interrupt : each.second.status.at("interrupts").as_array()) {
        if (dice_.percent(percent)) open.push_back(interrupt);
      }
    }
    for (const Json& interrupt : open) {
      const std::string path = fmt::format("interrupts/{}/", json_text(interrupt, "id"));
      if (json_text(interrupt, "kind") == "outcome_unknown") {
        const bool has_run = desk_.has_paid(site_->onlooker().idempotency_key_of(interrupt));
        post(path + "resolve", {{"outcome", has_run ? "ran" : "not_ran"}});
      } else {
        if (json_text(interrupt, "reason").find("session") != std::string_view::npos)
          chronicle_.count("a repeat of an earlier turn's call");
        post(path + "reject", {});
      }
    }
  }

  Chronicle& chronicle_;
  Dice dice_;
  const DeskDags dags_;
  Desk desk_;
  bool waits_an_hour_ = dice_.percent(30);  // That takes long.
  unsigned messages_ = 0;
  std::unique_ptr<Site> site_;
};

}  // namespace

void simulate_conversations(std::uint64_t seed, bool several_owners, Sabotage sabotage,
                            const std::string& folder, Chronicle& chronicle) {
  seed_random_bytes(seed);
  ConversationsPlay play(seed, make_site(seed, several_owners, sabotage, chronicle), folder, chronicle);
  play.storm();
  if (!chronicle.violation()) play.calm();
  if (!chronicle.violation()) play.audit();
}

std::vector<std::string> situations_missing_among_conversations(const Tallies& tallies) {
  std::vector<std::string> needed{// Sessions.
                                  "a task queued for its session", "a turn after another",
                                  "a turn after an unfinished one", "a repeat of an earlier turn's call",
                                  // Compaction.
                                  "a request over the window", "a summary", "a summary in a session",
                                  // Budgets.
                                  "a spent budget", "a task that waits for its budget", "a new period",
                                  "an answer that was billed and lost",
                                  // People and faults.
                                  "accepted: tell", "accepted: retry", "accepted: clear", "accepted: cancel",
                                  "accepted: resolve", "a crash"};
  std::erase_if(needed, [&](const std::string& situation) { return tallies.contains(situation); });
  return needed;
}

}  // namespace perdure
