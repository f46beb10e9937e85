#include "tests/simulation/waits/run_watch.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <climits>

namespace perdure {
namespace {

std::string outline_of(const Json& status) {
  std::string text(json_text(status, "state"));
  for (const Json& task : status.at("tasks").as_array()) {
    text += fmt::format(", {} {}", json_text(task, "id"), json_text(task, "state"));
    if (!task.at("error").is_null()) text += fmt::format(" ({})", json_text(task.at("error"), "type"));
  }
  return fmt::format("{}; {}", text, json_text(status, "reason"));
}

}  // namespace

Timestamp time_in(const Json& view, std::string_view member) {
  return *parse_timestamp(json_text(view, member));
}

bool WatchedRun::is_queued_for_key() const {
  const Json* key = json_member(status, "concurrency");
  return key != nullptr && key->at("granted") == false && !has_ended();
}

std::vector<const Json*> WatchedRun::waits(std::string_view kind) const {
  std::vector<const Json*> open;
  for (const Json& task : status.at("tasks").as_array()) {
    const Json* listed = json_member(task, "waits");
    if (listed == nullptr) continue;
    for (const Json& wait : listed->as_array()) {
      if (json_text(wait, "kind") == kind) open.push_back(&wait);
    }
  }
  return open;
}

const WatchedRun* RunWatch::find(std::string_view who) const {
  const auto found = runs.find(who);
  return found == runs.end() ? nullptr : &found->second;
}

void RunWatch::on_commit(const std::vector<Write>& writes) {
  std::set<std::string> ids;
  for (const Write& write : writes) {
    const auto* append = std::get_if<Append>(&write);
    const auto is_of_state = [](const StoredRecord& record) {
      return record.envelope.channel == Channel::kState;
    };
    if (append != nullptr && std::ranges::any_of(append->records, is_of_state)) ids.insert(append->run_id);
  }
  std::vector<std::pair<WatchedRun*, Json>> changed;
  for (const std::string& id : ids) {
    Json status = onlooker_.get("runs/" + id);
    if (status.is_null()) return;
    WatchedRun* const run = enter(id, status);
    changed.emplace_back(run, std::move(status));
  }
  std::vector<const WatchedRun*> started;
  std::vector<const WatchedRun*> ended;
  for (auto& [run, status] : changed) {
    const bool had_begun = run->has_begun;
    const std::size_t endings = run->endings.size();
    update(*run, std::move(status));
    if (run->endings.size() > endings) ended.push_back(run);
    if (run->has_begun && !had_begun) started.push_back(run);
  }
  for (const auto& each : changed) judge_activity(*each.first);
  for (const WatchedRun* run : started) check_order(*run);
  for (const WatchedRun* run : ended) check_children_have_ended(*run);
  for (const auto& each : changed) check_limits(*each.first);
  if (!on_update) return;
  for (const auto& each : changed) on_update(*each.first);
}

WatchedRun* RunWatch::enter(const std::string& id, const Json& status) {
  const std::string who(json_text(status.at("params"), "who"));
  const auto [entry, is_new] = runs.try_emplace(who);
  WatchedRun& run = entry->second;
  if (is_new) {
    run = {.id = id, .dag = std::string(json_text(status, "dag")), .who = who};
    run.queued_after = time_in(status, "created_at");
    const auto depth = std::ranges::count(who, '.');
    if (depth > 0) chronicle_.count(depth == 1 ? "a child" : "a child's child");
    if (is_part_of_its_parent(run)) chronicle_.count("a child of its parent's DAG");
  }
  if (run.id != id)
    chronicle_.violate(Guarantee::kChild, "the call {} has two runs, {} and {}", who, run.id, id);
  return &run;
}

void RunWatch::update(WatchedRun& run, Json status) {
  const bool had_ended = !run.status.is_null() && run.has_ended();
  run.status = std::move(status);
  run.changed_at = chronicle_.clock->now();
  if (chronicle_.is_traced())
    chronicle_.tell("store     {} ({}): {}", run.who, run.id, outline_of(run.status));
  std::uint64_t attempts = 0;
  for (const Json& task : run.status.at("tasks").as_array())
    attempts += task.at("attempts").to_number<std::uint64_t>();
  run.has_begun |= std::exchange(run.attempts, attempts) < attempts || run.state() == "running";
  // One commit can end a run and reopen it, which sends it to the back of its key's queue.
  const bool may_be_reopened = run.state() == "queued" || !run.status.at("interrupts").as_array().empty();
  if (run.has_ended() || (run.is_queued_for_key() && may_be_reopened)) run.has_begun = false;
  run.has_stood_still |= run.has_ended() || run.state() == "waiting";
  if (run.has_ended()) {
    run.queued_after = time_in(run.status, "ended_at");
    run.endings.emplace(run.queued_after, run.state());
  }
  const WatchedRun* parent = find(parent_of(run.who));
  if (parent == nullptr || had_ended == run.has_ended()) return;
  if (had_ended) {
    chronicle_.count(reopenings.contains(run.who) ? "a child reopened by a person" : "a child that went on");
  } else {
    chronicle_.count(fmt::format("a child ended as {}", run.state()));
    if (!run.status.at("interrupts").as_array().empty())
      chronicle_.count("a child that stopped for a person");
  }
}

// A run is active while a task runs or sleeps, and from then on while a child has worked without a pause.
void RunWatch::judge_activity(WatchedRun& run) {
  const auto works = [](const Json& task) {
    return json_text(task, "state") == "running" && json_member(task, "instance_counts") == nullptr;
  };
  const auto has_busy_child = [&](const Json* wait) {
    return std::ranges::none_of(runs, [&](const auto& each) {
      return each.second.id == json_text(*wait, "run_id") && each.second.has_stood_still;
    });
  };
  run.is_active = std::ranges::any_of(run.status.at("tasks").as_array(), works) ||
                  !run.waits("sleep").empty() || std::ranges::any_of(run.waits("child"), has_busy_child);
}

bool RunWatch::is_part_of_its_parent(const WatchedRun& run) const {
  const WatchedRun* parent = find(parent_of(run.who));
  return parent != nullptr && parent->dag == run.dag;
}

bool RunWatch::shares_key(const WatchedRun& run, const WatchedRun& other) const {
  return dags_.at(run.dag).key_limit && other.dag == run.dag && !is_part_of_its_parent(run) &&
         !is_part_of_its_parent(other) &&
         other.status.at("params").at("customer") == run.status.at("params").at("customer");
}

void RunWatch::check_order(const WatchedRun& started) const {
  for (const auto& [who, other] : runs) {
    if (shares_key(started, other) && other.is_queued_for_key() && other.changed_at < started.queued_after)
      chronicle_.violate(Guarantee::kConcurrency, "{} started before {}, which was queued first", started.who,
                         who);
  }
}

void RunWatch::check_limits(const WatchedRun& run) const {
  const WaitingDag& dag = dags_.at(run.dag);
  std::vector<std::string_view> holders;
  std::vector<std::string_view> active;
  bool has_sleeper = false;
  for (const auto& [who, other] : runs) {
    if (other.has_begun && shares_key(run, other)) holders.push_back(who);
    if (!other.is_active || other.dag != run.dag || is_part_of_its_parent(other)) continue;
    active.push_back(who);
    has_sleeper |= !other.waits("sleep").empty();
  }
  if (holders.size() == dag.key_limit && run.is_queued_for_key())
    chronicle_.count("a run queued for its key");
  if (holders.size() > dag.key_limit.value_or(UINT_MAX))
    chronicle_.violate(Guarantee::kConcurrency, "{} overlap under one key", fmt::join(holders, " and "));
  if (!limits_active_runs) return;
  if (active.size() == dag.max_active_runs && has_sleeper && run.state() == "queued")
    chronicle_.count("a run queued behind one that sleeps");
  if (active.size() > dag.max_active_runs.value_or(UINT_MAX))
    chronicle_.violate(Guarantee::kLimit, "{} are active at once", fmt::join(active, " and "));
}

// One that had stopped for a person stays its parent's, and may have had its answer a moment ago.
void RunWatch::check_children_have_ended(const WatchedRun& parent) const {
  const std::vector<const Json*> kept = parent.waits("child");
  for (const auto& [who, child] : runs) {
    const auto is_for_it = [&id = child.id](const Json* wait) { return json_text(*wait, "run_id") == id; };
    const bool was_stopped = !child.endings.empty() && std::ranges::any_of(kept, is_for_it);
    if (parent_of(who) == parent.who && !child.has_ended() && !was_stopped && !may_be_set_going(child))
      chronicle_.violate(Guarantee::kChild, "{} has ended before its child {}", parent.who, who);
  }
}

// By a person who retries or clears it, or a run below it that it still waits for.
bool RunWatch::may_be_set_going(const WatchedRun& run) const {
  return std::ranges::any_of(reopenings, [&](const auto& each) {
    return each.first == run.who || each.first.starts_with(run.who + '.');
  });
}

void RunWatch::check_may_act(const std::string& who, std::string_view effect) const {
  for (std::string below = who; !reopenings.contains(below);) {
    const WatchedRun* above = find(parent_of(below));
    if (above == nullptr) return;
    if (above->state() == "cancelled")
      chronicle_.violate(Guarantee::kStop, "{} was sent after {} showed as cancelled", effect, above->who);
    below = above->who;
  }
}

void RunWatch::check_nothing_lingers(Timestamp calm_since) const {
  const auto is_long_past = [&](Timestamp time) {
    return std::max(time, calm_since) + kTimeToCatchUp < chronicle_.clock->now();
  };
  for (const auto& [who, run] : runs) {
    const std::optional<Duration> timeout = dags_.at(run.dag).timeout;
    for (const Json* sleep : run.waits("sleep")) {
      // A retry takes a sleep up again with the time that it had.
      if (is_long_past(std::max(time_in(*sleep, "until"), time_in(*sleep, "since"))))
        chronicle_.violate(Guarantee::kSleep, "{} sleeps past its time", who);
      if (timeout && is_long_past(std::max(time_in(*sleep, "since"), calm_since) + *timeout))
        chronicle_.violate(Guarantee::kSleep, "{} sleeps past its DAG's timeout", who);
    }
    const WatchedRun* parent = find(parent_of(who));
    if (parent != nullptr && parent->has_ended() && !run.has_ended() && !reopenings.contains(who) &&
        is_long_past(std::max(parent->changed_at, run.changed_at)))
      chronicle_.violate(Guarantee::kChild, "{} goes on, though its parent has ended", who);
  }
}

}  // namespace perdure
