#include "tests/simulation/waits/journal_check.hpp"

#include <algorithm>

namespace perdure {
namespace {

std::string address_in(const Json& view, std::string_view name) {
  return fmt::format("{} {}", json_text(view, name), json_text(view, "key"));
}

std::optional<std::size_t> signal_in(const Json& payload) {
  const Json* number = payload.is_object() ? json_member(payload, "signal") : nullptr;
  return number != nullptr ? std::optional(number->to_number<std::size_t>()) : std::nullopt;
}

Json value_of_step(const Json& step) {
  const auto result = parse_json(json_text(step, "result"));
  return result ? *result : Json();
}

std::vector<std::size_t> listed_signals(Onlooker& onlooker) {
  std::vector<std::size_t> listed;
  const Json page = onlooker.get("signals");
  PERDURE_CHECK(page.at("next_cursor").is_null());
  for (const Json& signal : page.at("signals").as_array()) listed.push_back(*signal_in(signal.at("payload")));
  return listed;
}

// A wait for a signal that has taken one or timed out.
struct EndedSignalWait {
  std::string label;
  std::string address;
  Timestamp ended_at;
  std::optional<Timestamp> request;  // Of a callback: when it last reached its receiver, or else it ended.
  Timestamp deadline;                // If it timed out. The true one is no earlier.
};

class JournalCheck {
 public:
  JournalCheck(const WaitingDags& dags, const Outside& outside) : dags_(dags), outside_(outside) {}

  void read_task(const WatchedRun& run, const Json& task, const Json& journal) {
    const JsonArray& steps = journal.at("steps").as_array();
    const TaskInView view{run, task, steps, fmt::format("{} {}", run.who, json_text(task, "id"))};
    for (const Json& step : steps) {
      const Json* wait = json_member(step, "waits_for");
      if (wait == nullptr || json_member(step, "reuses") != nullptr) continue;
      if (json_member(*wait, "signal") != nullptr) read_signal_wait(view, step);
      if (json_member(*wait, "dag") != nullptr) check_failure_of_child(view, step);
      if (json_text(step, "outcome") != "succeeded") continue;
      if (json_member(*wait, "sleep") != nullptr) check_sleep(view, step);
      if (json_member(*wait, "question") != nullptr) check_answer(view, step);
      if (json_member(*wait, "dag") != nullptr) check_child(view, step);
    }
    // Whoever settles a callback's timeout finishes its step anew, so only the interrupt tells of that.
    for (const Json& interrupt : journal.at("interrupts").as_array()) {
      if (json_text(interrupt, "kind") != "outcome_unknown" ||
          !tells_of_timeout(json_text(interrupt, "reason")))
        continue;
      const Json& step = steps.at(interrupt.at("step").to_number<std::size_t>() - 1);
      note_timeout(view, step, wait_of(view, step, time_in(interrupt, "created_at")));
    }
    check_keeps_signals(view);
    check_usage(view);
    if (json_member(task, "waits") != nullptr)
      chronicle_.violate(Guarantee::kEnding, "{} still waits", view.label);
    if (json_text(task, "state") != "success") return;
    const auto effect = outside_.effects.find(fmt::format("{}.{}", run.who, json_text(task, "id")));
    if (json_text(task, "kind") == "command" &&
        (effect == outside_.effects.end() || effect->second.acted == 0))
      chronicle_.violate(Guarantee::kInterrupt, "{} succeeded, and never acted", view.label);
  }

  void check_signals(const std::vector<std::size_t>& listed) const {
    std::map<std::pair<std::string, std::string>, unsigned> copies;  // By address and id.
    for (std::size_t number = 0; number < outside_.signals.size(); ++number) {
      const SentSignal& signal = outside_.signals[number];
      const bool is_listed = std::ranges::count(listed, number) > 0;
      const bool exists = is_listed || takers_.contains(number);
      if (is_listed && takers_.contains(number))
        chronicle_.violate(Guarantee::kSignal, "signal {} was taken, and is still listed", number);
      if (signal.acknowledged_at && exists == signal.is_duplicate)
        chronicle_.violate(Guarantee::kSignal, "signal {} {}", number,
                           exists ? "counts, though it was called a duplicate" : "is lost");
      if (exists && !signal.id.empty() && ++copies[{signal.address, signal.id}] > 1)
        chronicle_.violate(Guarantee::kSignal, "the id {} counts twice", signal.id);
      if (exists && !signal.acknowledged_at) chronicle_.count("a signal stored whose reply was lost");
      if (is_listed) chronicle_.count("a signal that nobody took");
      if (signal.acknowledged_at && !signal.is_duplicate) check_not_passed_over(number);
    }
    for (const SentSignal& signal : outside_.signals) {
      if (signal.is_duplicate && !copies.contains({signal.address, signal.id}))
        chronicle_.violate(Guarantee::kSignal, "the id {} is known, and its signal is lost", signal.id);
    }
  }

 private:
  struct TaskInView {
    const WatchedRun& run;
    const Json& task;
    const JsonArray& steps;
    std::string label;  // "WHO TASK"
  };

  // A step that is begun again goes on from the first.
  static Timestamp start_of(const TaskInView& view, const Json& step) {
    const Json* first = &step;
    while (const Json* earlier = json_member(*first, "resends"))
      first = &view.steps.at(earlier->to_number<std::size_t>() - 1);
    return time_in(*first, "started_at");
  }

  Duration length_of(const TaskInView& view, const Json& step) const {
    const auto& lengths = dags_.at(view.run.dag).lengths;
    const auto length = lengths.find(json_text(step, "name"));
    return length != lengths.end() ? length->second : std::chrono::days(365);
  }

  void check_sleep(const TaskInView& view, const Json& step) const {
    chronicle_.count(start_of(view, step) < time_in(step, "started_at") ? "a sleep taken up again"
                                                                        : "a sleep");
    if (time_in(step, "ended_at") + kShownTimeError < start_of(view, step) + length_of(view, step))
      chronicle_.violate(Guarantee::kSleep, "{} woke early", view.label);
  }

  void check_answer(const TaskInView& view, const Json& step) const {
    chronicle_.count("a question answered");
    const auto sent = outside_.answers.find(view.label);
    const Json value = value_of_step(step);
    if (!value.is_number() || sent == outside_.answers.end() || !sent->second.contains(to_json(value)))
      chronicle_.violate(Guarantee::kResults, "{} took {} for an answer", view.label, to_json(value));
  }

  void check_child(const TaskInView& view, const Json& step) const {
    chronicle_.count(json_text(view.task, "kind") == "agent"     ? "a child's result told to a model"
                     : json_member(view.task, "item") != nullptr ? "a child's result under for_each"
                                                                 : "a child's result as a task's");
    const std::string_view who = json_text(step.at("waits_for").at("params"), "who");
    const WatchedRun* child = outside_.watch.find(who);
    if (child == nullptr || value_of_step(step) != Json(who))
      return chronicle_.violate(Guarantee::kChild, "{} has a result that is not {}'s", view.label, who);
    const auto later = child->endings.upper_bound(time_in(step, "ended_at"));
    const auto is_success = [](const auto& ending) { return ending.second == "success"; };
    // A person may clear or mark it while its success is on the way to its parent.
    const bool may_be_earlier = outside_.watch.reopenings.contains(who) ||
                                outside_.watch.marked.contains(who) || later == child->endings.begin();
    if (std::none_of(may_be_earlier ? child->endings.begin() : std::prev(later), later, is_success))
      chronicle_.violate(Guarantee::kChild, "{} succeeded on {}, which had not", view.label, who);
  }

  void check_failure_of_child(const TaskInView& view, const Json& step) const {
    if (json_text(step.at("error"), "type") != "ChildRunError") return;
    const std::string_view message = json_text(step.at("error"), "message");
    const std::string_view who = json_text(step.at("waits_for").at("params"), "who");
    const WatchedRun* child = outside_.watch.find(who);
    const auto is_failure = [](const auto& ending) { return ending.second != "success"; };
    if (!message.ends_with("stopped before it began") && !message.ends_with("was not taken up again") &&
        !outside_.watch.reopenings.contains(who) &&
        (child == nullptr || std::ranges::none_of(child->endings, is_failure)))
      chronicle_.violate(Guarantee::kChild, "{} failed on {}, which never did: {}", view.label, who, message);
  }

  void check_usage(const TaskInView& view) const {
    if (json_text(view.task, "kind") != "dag") return;
    const std::string_view id = json_text(view.task, "id");
    const WatchedRun* child = outside_.watch.find(
        fmt::format("{}.{}{}", view.run.who, id.substr(0, id.find('[')), json_text(view.task, "item")));
    if (child != nullptr &&
        child->status.at("usage").at("input_tokens") != view.task.at("usage").at("input_tokens"))
      chronicle_.violate(Guarantee::kChild, "{} does not show what its child has used", view.label);
  }

  static bool tells_of_timeout(std::string_view text) {
    return text.find("came within") != std::string_view::npos;
  }

  EndedSignalWait wait_of(const TaskInView& view, const Json& step, Timestamp ended_at) const {
    EndedSignalWait wait{view.label, address_in(step.at("waits_for"), "signal"), ended_at};
    if (json_text(step, "name") != "order") return wait;
    const auto request =
        outside_.effects.find(fmt::format("{}.{}", view.run.who, json_text(step.at("arguments"), "n")));
    // A crash may keep a request that was recorded from leaving.
    wait.request = request != outside_.effects.end()
                       ? std::max(request->second.last_sent_at, time_in(step, "started_at"))
                       : ended_at;
    return wait;
  }

  void read_signal_wait(const TaskInView& view, const Json& step) {
    if (step.at("ended_at").is_null()) return;
    const EndedSignalWait wait = wait_of(view, step, time_in(step, "ended_at"));
    if (const auto number = signal_in(value_of_step(step))) return take(*number, wait, start_of(view, step));
    if (!wait.request && tells_of_timeout(json_text(step.at("error"), "message")))
      note_timeout(view, step, wait);
  }

  void note_timeout(const TaskInView& view, const Json& step, EndedSignalWait wait) {
    chronicle_.count(wait.request ? "a callback that timed out" : "a wait that timed out");
    wait.deadline = time_in(step, "started_at") + length_of(view, step);
    if (wait.ended_at + kShownTimeError < wait.deadline)
      chronicle_.violate(Guarantee::kTimeout, "{} timed out early", view.label);
    timeouts_.push_back(std::move(wait));
  }

  void take(std::size_t number, const EndedSignalWait& wait, Timestamp began_at) {
    const SentSignal& signal = outside_.signals.at(number);
    const bool was_early = signal.acknowledged_at && *signal.acknowledged_at < began_at;
    chronicle_.count(wait.request ? "a callback that came"
                     : was_early  ? "a signal that came early"
                                  : "a signal for an open wait");
    if (signal.address != wait.address)
      chronicle_.violate(Guarantee::kSignal, "{} took signal {}, which was for {}", wait.label, number,
                         signal.address);
    if (wait.request && was_early)
      chronicle_.violate(Guarantee::kCallback, "{} took signal {}, from before its request", wait.label,
                         number);
    if (const auto [first, is_first] = takers_.emplace(number, wait); !is_first)
      chronicle_.violate(Guarantee::kSignal, "signal {} went to {} and to {}", number, first->second.label,
                         wait.label);
  }

  // However often a task is retried or cleared, it takes one signal for each of its waits, and ends with
  // those.
  void check_keeps_signals(const TaskInView& view) const {
    std::map<std::string_view, std::set<std::size_t>> taken;  // By the name of the step.
    std::set<std::size_t> standing;
    for (const Json& step : view.steps) {
      const auto number = signal_in(value_of_step(step));
      if (!number) continue;
      if (!taken[json_text(step, "name")].insert(*number).second)
        chronicle_.count("a signal kept through a clear");
      if (json_text(step, "status") != "superseded") standing.insert(*number);
    }
    const auto& calls = dags_.at(view.run.dag).calls;
    const std::string_view state = json_text(view.task, "state");
    for (const auto& [name, numbers] : taken) {
      const auto asked = calls.find(fmt::format("{} {}", json_text(view.task, "id"), name));
      if (numbers.size() > (asked == calls.end() ? 1 : asked->second))
        chronicle_.violate(Guarantee::kSignal, "{} took more signals than it has waits", view.label);
      if (state == "success" && !std::ranges::includes(standing, numbers))
        chronicle_.violate(Guarantee::kSignal, "{} succeeded without a signal that it had taken", view.label);
      if (state == "success" && asked == calls.end() && signal_in(view.task.at("output")) != *numbers.begin())
        chronicle_.violate(Guarantee::kSignal, "the output of {} is not its signal", view.label);
    }
  }

  // While it was there to be had, no wait for it took a later one or timed out.
  void check_not_passed_over(std::size_t number) const {
    const SentSignal& signal = outside_.signals[number];
    const auto own = takers_.find(number);
    const auto was_there_for = [&](const EndedSignalWait& wait) {
      return wait.address == signal.address && wait.request.value_or(Timestamp()) < signal.sent_at &&
             (own == takers_.end() || own->second.ended_at > wait.ended_at);
    };
    for (const auto& [other, wait] : takers_) {
      if (wait.request && wait.address == signal.address && *signal.acknowledged_at < *wait.request &&
          own == takers_.end())
        chronicle_.count("a callback that passed an older signal by");
      if (was_there_for(wait) && *signal.acknowledged_at < outside_.signals[other].sent_at)
        chronicle_.violate(Guarantee::kSignal, "{} took signal {} before signal {}", wait.label, other,
                           number);
    }
    for (const EndedSignalWait& wait : timeouts_) {
      if (!was_there_for(wait)) continue;
      if (*signal.acknowledged_at < wait.deadline)
        chronicle_.violate(Guarantee::kTimeout, "{} timed out, though signal {} had come in time", wait.label,
                           number);
      if (signal.sent_at < wait.ended_at) chronicle_.count("a signal that raced a timeout");
    }
  }

  const WaitingDags& dags_;
  const Outside& outside_;
  Chronicle& chronicle_ = outside_.chronicle;
  std::map<std::size_t, EndedSignalWait> takers_;  // By signal.
  std::vector<EndedSignalWait> timeouts_;
};

}  // namespace

void check_journals(const WaitingDags& dags, const Outside& outside, Onlooker& onlooker) {
  JournalCheck check(dags, outside);
  for (const auto& [who, run] : outside.watch.runs) {
    for (const Json& task : run.status.at("tasks").as_array()) {
      if (task.at("attempts") == 0 || json_member(task, "instance_counts") != nullptr) continue;
      const Json journal =
          onlooker.get(fmt::format("runs/{}/tasks/{}/journal", run.id, json_text(task, "id")));
      if (!journal.is_null()) check.read_task(run, task, journal);
    }
  }
  check.check_signals(listed_signals(onlooker));
}

void check_no_signal_lingers(const Outside& outside, Onlooker& onlooker, Timestamp calm_since) {
  const Timestamp long_ago = outside.chronicle.clock->now() - kTimeToCatchUp;
  if (calm_since > long_ago) return;
  for (const std::size_t number : listed_signals(onlooker)) {
    const SentSignal& signal = outside.signals.at(number);
    for (const auto& [who, run] : outside.watch.runs) {
      for (const char* kind : {"signal", "callback"}) {
        for (const Json* wait : run.waits(kind)) {
          const Timestamp since = time_in(*wait, "since");
          const bool is_for_it = address_in(*wait, "signal") == signal.address &&
                                 (kind == std::string_view("signal") || since < signal.sent_at);
          if (is_for_it && std::max(since, signal.sent_at) < long_ago)
            outside.chronicle.violate(Guarantee::kSignal, "{} waits, and signal {} is kept from it", who,
                                      number);
        }
      }
    }
  }
}

}  // namespace perdure
