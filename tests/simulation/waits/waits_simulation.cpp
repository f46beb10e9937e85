// People start runs that wait, send signals at any moment, and retry, clear and cancel parents and children,
// while the daemons crash. Then all is calm, every wait gets what it asks for, and every run must end.

#include <algorithm>

#include "tests/simulation/simulation.hpp"
#include "tests/simulation/waits/journal_check.hpp"
#include "tests/simulation/waits/site.hpp"

namespace perdure {
namespace {

using namespace std::chrono_literals;

class WaitsPlay {
 public:
  WaitsPlay(std::uint64_t seed, std::unique_ptr<Site> site, const std::string& folder, Chronicle& chronicle)
      : chronicle_(chronicle),
        dice_(seed ^ 0x5157'a175),
        dags_(write_waiting_dags(folder, dice_, chronicle)),
        watch_(dags_, site->onlooker(), chronicle),
        site_(std::move(site)) {
    watch_.limits_active_runs = !site_->has_commands();
    outside_.tool_faults = dice_.one_of({0U, 15U, 40U});
    outside_.call_back = [this](const std::string& key) { send_signal("done", key, ""); };
    site_->open({.folder = folder,
                 .make_operators =
                     [this](FakeLoop& loop, MemberId /*member*/) {
                       return std::make_unique<OutsideOperators>(loop, outside_);
                     },
                 .on_commit = [this](const std::vector<Write>& writes) { watch_.on_commit(writes); }});
  }

  void storm() {
    const unsigned faults = dice_.one_of({0U, 8U, 25U});
    const unsigned meddling = dice_.one_of({0U, 25U, 50U});
    for (unsigned turns = dice_.between(10, 45); turns > 0 && !chronicle_.violation(); --turns) {
      if (dice_.percent(faults)) {
        site_->strike();
      } else if (watch_.runs.empty() || dice_.percent(watch_.runs.size() < 6 ? 25 : 8)) {
        trigger();
      } else if (dice_.percent(meddling)) {
        meddle_with_family(faults);
      } else if (dice_.percent(40)) {
        send_some_signal();
      } else if (const std::vector<Json> open = inbox(); !open.empty()) {
        answer(dice_.among(open));
      }
      site_->pass(dice_.up_to(dice_.one_of<Duration>({0ms, 20ms, 500ms, 3s, 12s})));
    }
  }

  // At first nobody helps, so that what is stuck or left behind shows.
  void calm() {
    constexpr int kMostRounds = 400;
    site_->calm_down();
    chronicle_.tell("          all is calm");
    outside_.tool_faults = 0;
    const Timestamp since = now();
    for (int round = 0; !chronicle_.violation(); ++round) {
      site_->pass(round % 4 == 0 ? kTimeToCatchUp + 15s : 10s);
      watch_.check_nothing_lingers(since);
      check_no_signal_lingers(outside_, site_->onlooker(), since);
      const auto is_open = [this](const auto& each) {
        const WatchedRun& run = each.second;
        return !run.has_ended() || !run.status.at("interrupts").as_array().empty() ||
               run.changed_at + 15s > now();
      };
      const auto open = std::ranges::find_if(watch_.runs, is_open);
      if (open == watch_.runs.end()) return;
      if (round == kMostRounds) chronicle_.violate(Guarantee::kEnding, "{} does not end", open->first);
      for (const Json& interrupt : inbox()) answer(interrupt);
      for (const Json& wait : open_signal_waits()) {
        if (wait.at("until").is_null() || dice_.percent(50))
          send_signal(std::string(json_text(wait, "signal")), std::string(json_text(wait, "key")), "");
      }
    }
  }

  void audit() {
    site_->pass(65s);
    site_->audit();
    const Store& store = site_->onlooker().store();
    for (const std::string& id : accepted_runs_) {
      if (watch_.find(id) == nullptr) chronicle_.violate(Guarantee::kAcknowledged, "run {} is lost", id);
    }
    for (const auto& [who, run] : watch_.runs) {
      const Trail trail = **store.read_trail(run.id);
      if (const auto verified = verify_chain(run.id, trail.records, trail.run.head); !verified)
        chronicle_.violate(Guarantee::kChain, "{}", verified.error().message);
      if (!run.has_ended()) chronicle_.violate(Guarantee::kEnding, "{} goes on by itself", who);
      if (json_member(run.status, "failure") != nullptr) chronicle_.count("a run that timed out");
    }
    for (const char* prefix : {"job/", "waiter/", "concurrency/", "placed/"}) {
      if (const auto rows = store.metadata_under(prefix); !rows->empty())
        chronicle_.violate(Guarantee::kEnding, "the row {} is left", rows->begin()->first);
    }
    check_journals(dags_, outside_, site_->onlooker());
  }

 private:
  Timestamp now() const { return chronicle_.clock->now(); }
  std::string any_key() { return dice_.one_of({"x", "x", "y"}); }

  void trigger() {
    const std::string id = fmt::format("r{}", dice_.below(5));
    const JsonObject params{{"who", id}, {"key", any_key()}, {"customer", any_key()}};
    const JsonObject body{
        {"dag", dice_.one_of({"top", "top", "top", "middle", "leaf"})}, {"run_id", id}, {"params", params}};
    site_->post(kSimulatedUser, "runs", body, [this, id](int status, const Json& reply) {
      if (status < 300) accepted_runs_.insert(id);
      if (status == 400 || status == 422)
        chronicle_.violate(Guarantee::kEnding, "{} is refused: {}", id, to_json(reply));
    });
  }

  // A few commands in quick succession, mostly to a run that waits for a child and to those near it.
  void meddle_with_family(unsigned faults) {
    const WatchedRun* run = &dice_.among(watch_.runs).second;
    for (unsigned tries = dice_.below(6); tries > 0 && run->waits("child").empty(); --tries)
      run = &dice_.among(watch_.runs).second;
    for (unsigned left = dice_.between(1, 3); left > 0; --left) {
      meddle(*run);
      site_->pass(dice_.up_to(dice_.one_of<Duration>({0ms, 5ms, 100ms, 2s})));
      if (dice_.percent(faults)) site_->strike();
      const WatchedRun& other = dice_.among(watch_.runs).second;
      if (parent_of(other.who) == run->who || other.who == parent_of(run->who)) run = &other;
    }
  }

  void meddle(const WatchedRun& run) {
    const std::string_view verb = dice_.one_of(
        {"cancel", "cancel", "cancel", "retry", "retry", "clear", "clear", "clear", "mark", "resume"});
    const std::string task(json_text(dice_.among(run.status.at("tasks").as_array()), "id"));
    std::string path = fmt::format("runs/{}/{}", run.id, verb);
    JsonObject body;
    if (verb == "mark") {
      path = fmt::format("runs/{}/tasks/{}/mark", run.id, task);
      body["state"] = "failed";
      watch_.marked.insert(run.who);
    } else if (verb == "retry" || verb == "clear") {
      ++watch_.reopenings[run.who];
      if (dice_.percent(40)) body["task"] = task;
    }
    const std::string_view whom = !run.waits("child").empty() ? "a parent"
                                  : run.who == run.id         ? "a run"
                                                              : "a child";
    site_->post(kSimulatedUser, path, body, [this, verb, whom](int status, const Json& /*reply*/) {
      if (status < 300) chronicle_.count(fmt::format("accepted: {} of {}", verb, whom));
    });
  }

  std::vector<Json> open_signal_waits() const {
    std::vector<Json> open;
    for (const auto& each : watch_.runs) {
      for (const char* kind : {"signal", "callback"}) {
        for (const Json* wait : each.second.waits(kind)) open.push_back(*wait);
      }
    }
    return open;
  }

  void send_some_signal() {
    std::string name = dice_.one_of({"reply", "reply", "done"});
    std::string key = any_key();
    // It is aimed at a wait, and perhaps at the last moment of that.
    if (const std::vector<Json> open = open_signal_waits(); !open.empty() && dice_.percent(70)) {
      const Json& wait = dice_.among(open);
      name = json_text(wait, "signal");
      key = json_text(wait, "key");
      if (!wait.at("until").is_null() && dice_.percent(70)) {
        const Duration margin = dice_.up_to(dice_.one_of<Duration>({2ms, 100ms, 1s}));
        const Duration shift = dice_.percent(75) ? -margin : margin;
        site_->pass(std::clamp<Duration>(time_in(wait, "until") + shift - now(), 0s, 20s));
      }
    }
    const std::string id = dice_.percent(40) ? fmt::format("e{}", dice_.below(4)) : "";
    for (unsigned times = dice_.one_of({1U, 1U, 2U}); times > 0; --times) send_signal(name, key, id);
  }

  void send_signal(const std::string& name, const std::string& key, const std::string& id) {
    JsonObject body{
        {"name", name}, {"key", key}, {"payload", JsonObject{{"signal", outside_.signals.size()}}}};
    if (!id.empty()) body["id"] = id;
    SentSignal& sent = outside_.signals.emplace_back(SentSignal{fmt::format("{} {}", name, key), id, now()});
    site_->post(kSimulatedUser, "signals", body, [this, &sent](int status, const Json& reply) {
      if (status >= 300) return;
      sent.acknowledged_at = now();
      sent.is_duplicate = json_text(reply, "state") == "duplicate";
      chronicle_.count(fmt::format("a signal acknowledged as {}", json_text(reply, "state")));
    });
  }

  // Each has the `who` of its run added.
  std::vector<Json> inbox() const {
    std::vector<Json> open;
    for (const auto& [who, run] : watch_.runs) {
      for (const Json& interrupt : run.status.at("interrupts").as_array())
        open.emplace_back(interrupt).as_object()["who"] = who;
    }
    return open;
  }

  void answer(const Json& interrupt) {
    const std::string_view who = json_text(interrupt, "who");
    const std::string_view kind = json_text(interrupt, "kind");
    const std::string user = dice_.one_of({"ana", "ana", "bob", "cy"});
    std::string_view verb = dice_.percent(10) ? "reject" : "approve";
    JsonObject body;
    if (kind == "question" && verb != "reject") {
      verb = "answer";
      body["value"] = dice_.percent(15) ? Json("many") : Json(dice_.below(1000));
      outside_.answers[fmt::format("{} {}", who, json_text(interrupt, "task"))].insert(
          to_json(body["value"]));
    } else if (kind != "question") {
      const Json& arguments = interrupt.at("arguments");
      const std::string subject = fmt::format(
          "{}.{}", who,
          interrupt.at("agent").is_null() ? json_text(interrupt, "task") : json_text(arguments, "n"));
      const bool has_acted = outside_.effects.contains(subject) && outside_.effects.at(subject).acted > 0;
      const Json* earlier = json_member(interrupt, "earlier_call");
      if (kind == "outcome_unknown") {
        verb = "resolve";
        body["outcome"] = has_acted ? "ran" : "not_ran";
      } else if (earlier != nullptr && (has_acted || earlier->at("arguments") == arguments)) {
        verb = "reject";
      }
      if (verb == "approve") outside_.approvers[subject].insert(user);
    }
    site_->post(user, fmt::format("interrupts/{}/{}", json_text(interrupt, "id"), verb), body,
                [this, verb](int status, const Json& /*reply*/) {
                  chronicle_.count(fmt::format("{}: {}", status < 300 ? "accepted" : "refused", verb));
                });
  }

  Chronicle& chronicle_;
  Dice dice_;
  const WaitingDags dags_;
  RunWatch watch_;
  Outside outside_{dice_, chronicle_, watch_};
  std::set<std::string> accepted_runs_;
  std::unique_ptr<Site> site_;
};

}  // namespace

void simulate_waits(std::uint64_t seed, bool several_owners, Sabotage sabotage, const std::string& folder,
                    Chronicle& chronicle) {
  seed_random_bytes(seed);
  WaitsPlay play(seed, make_site(seed, several_owners, sabotage, chronicle), folder, chronicle);
  play.storm();
  if (!chronicle.violation()) play.calm();
  if (!chronicle.violation()) play.audit();
}

std::vector<std::string> situations_missing_among_waits(const Tallies& tallies, bool several_owners) {
  std::vector<std::string> needed{
      // Signals and times.
      "a signal acknowledged as delivered", "a signal acknowledged as kept",
      "a signal acknowledged as duplicate", "a signal that came early", "a signal for an open wait",
      "a signal that nobody took", "a signal stored whose reply was lost", "a signal kept through a clear",
      "a signal that raced a timeout", "a wait that timed out", "a callback that came",
      "a callback that timed out", "a callback that passed an older signal by", "a sleep",
      "a sleep taken up again", "a run that timed out",
      // People.
      "a question answered", "refused: answer", "refused: approve", "a call of refund", "accepted: resolve",
      "accepted: cancel of a parent", "accepted: retry of a parent", "accepted: clear of a parent",
      "accepted: mark of a parent", "accepted: cancel of a child", "accepted: retry of a child",
      "accepted: clear of a child",
      // Children and limits.
      "a child's child", "a child of its parent's DAG", "an effect of a child", "a child ended as success",
      "a child ended as failed", "a child ended as cancelled", "a child that stopped for a person",
      "a child that went on", "a child's result as a task's", "a child's result under for_each",
      "a child's result told to a model", "a run queued for its key", "a run queued behind one that sleeps",
      // Faults.
      "a crash", "an orderly stop completed"};
  if (several_owners) {
    needed.insert(needed.end(),
                  {"a lost lease", "missed notices", "a run on offer", "a request in a mailbox"});
  } else {
    needed.insert(needed.end(), {"a crash before a write", "a crash after a write",
                                 "a write whose reply is lost", "a daemon after a command's own process"});
  }
  std::erase_if(needed, [&](const std::string& situation) { return tallies.contains(situation); });
  return needed;
}

}  // namespace perdure
