#include "scheduler/services/triggers/intake.hpp"

#include <fmt/core.h>

#include "engine/base/digest.hpp"
#include "scheduler/runtime/trigger_actor.hpp"
#include "scheduler/services/jobs/expiring_metadata.hpp"

namespace perdure {
namespace {

std::string short_event_digest(std::string_view kind, std::string_view text) {
  constexpr std::size_t kDigits = 32;
  return to_hex(sha256({kind, " ", text})).substr(0, kDigits);
}

std::string event_mark(const BoundTrigger& trigger, std::string_view kind, std::string_view text) {
  return fmt::format("seen/{}/{}", trigger.name(), short_event_digest(kind, text));
}

// A file's marks tell its next finding from that of another file with the same content.
Json event_mark_value(const TriggerEvent& event) {
  return event.file.empty() ? Json(true) : Json(short_event_digest("file", event.file));
}

RateLimit::Rule rate_of(const WebhookSource& webhook) {
  return {webhook.max_per_minute, Duration(std::chrono::minutes(1)) / webhook.max_per_minute};
}

}  // namespace

struct TriggerIntake::Work {
  TriggerFiring firing;
  Done done;
  std::vector<std::string> marks;  // Those to read, and in the end those to write.
  std::vector<std::function<void()>> turn_ends;
  bool is_news = true;
};

void TriggerIntake::take(TriggerFiring firing, Done done) {
  const auto work = std::make_shared<Work>(Work{std::move(firing), std::move(done)});
  const TriggerEvent& event = work->firing.event;
  // All take them in this order, so none can wait for another in a circle.
  if (!event.fingerprint.empty())
    work->marks.push_back(event_mark(event.trigger, "fingerprint", event.fingerprint));
  if (event.identity != event.fingerprint)
    work->marks.push_back(event_mark(event.trigger, "identity", event.identity));
  runtime_.begin_job();
  take_turns(work);
}

Result<void> TriggerIntake::count_toward_rate(const BoundTrigger& trigger) {
  const auto* webhook = std::get_if<WebhookSource>(&trigger.def->source);
  if (webhook == nullptr || rates_[trigger.name()].take(rate_of(*webhook), runtime_.loop().steady_now()))
    return {};
  return Error{
      errors::kQueueFull,
      fmt::format("the webhook takes {} deliveries a minute at most; send this one again later, or raise "
                  "its max_per_minute",
                  webhook->max_per_minute)};
}

void TriggerIntake::take_turns(const WorkPtr& work) {
  if (work->turn_ends.size() == work->marks.size()) return look_up(work);
  turns_.take(work->marks[work->turn_ends.size()], [this, work](std::function<void()> end_turn) {
    work->turn_ends.push_back(std::move(end_turn));
    take_turns(work);
  });
}

void TriggerIntake::look_up(const WorkPtr& work) {
  struct Known {
    std::vector<std::string> absent_marks;
    Json mark;
    bool has_run = false;
    std::size_t held = 0;
  };
  const TriggerEvent& event = work->firing.event;
  const std::string run_id = run_id_of(event);
  const auto read = [marks = work->marks, run_id,
                     dag = event.trigger.dag->id](const Store& store) -> Result<Known> {
    Known known;
    for (const std::string& name : marks) {
      PERDURE_ASSIGN(Json mark, read_metadata(store, name));
      if (mark.is_null()) {
        known.absent_marks.push_back(name);
      } else {
        known.mark = std::move(mark);
      }
    }
    PERDURE_ASSIGN(const auto run, store.find(run_id));
    known.has_run = run.has_value();
    PERDURE_ASSIGN(known.held, count_held_events(store, dag));
    return known;
  };
  runtime_.read_store(read, [this, work, run_id](const Result<Known>& known) {
    if (!known) return refuse(work, known.error());
    if (known->mark.is_null() && !known->has_run) return act(work, known->held);
    const TriggerEvent& repeat = work->firing.event;
    // Its fingerprint may be new, and must not serve for another id. Its id may be made up, and must not shut
    // a later event out.
    const bool has_new_fingerprint = !repeat.fingerprint.empty() && !known->absent_marks.empty() &&
                                     known->absent_marks.front() == work->marks.front();
    work->marks.resize(has_new_fingerprint ? 1 : 0);
    work->is_news = repeat.file.empty() ? repeat.ended_run.empty() || has_new_fingerprint
                                        : known->mark != event_mark_value(repeat);
    finish(work, {DeliveryState::kDuplicate, known->has_run ? run_id : ""});
  });
}

void TriggerIntake::act(const WorkPtr& work, std::size_t held) {
  auto& [event, action] = work->firing;
  if (const auto* error = std::get_if<Error>(&action)) return refuse(work, *error);
  if (std::holds_alternative<FilteredOut>(action)) {
    finish(work, {DeliveryState::kFiltered});
    return;
  }
  if (const Result<void> allowed = count_toward_rate(event.trigger); !allowed)
    return refuse(work, allowed.error());
  auto* signal = std::get_if<SignalRequest>(&action);
  if (signal == nullptr) return start_run(work, held);
  signals_.send(std::move(*signal), [this, work](const Result<SignalReceipt>& receipt) {
    if (!receipt) return refuse(work, receipt.error());
    finish(work, {DeliveryState::kSignalled, receipt->run_id});
  });
}

void TriggerIntake::start_run(const WorkPtr& work, std::size_t held) {
  const TriggerEvent& event = work->firing.event;
  const TriggeredRun run{run_id_of(event), trigger_actor(event.trigger.def->name, event.ended_run),
                         std::get<JsonObject>(std::move(work->firing.action)), event.date};
  if (!timetable_.pause_of(event.trigger.dag->id).is_null())
    return hold(work, run, held, "the DAG is paused");
  if (held > 0) return hold(work, run, held, "earlier events are held");
  executor_.execute(run.command(event.trigger.dag, mode_),
                    [this, work, run](const Result<CommandOutcome>& outcome) {
                      if (outcome) {
                        finish(work, {DeliveryState::kStarted, run.run_id});
                      } else if (outcome.error().type == errors::kQueueFull) {
                        hold(work, run, 0, "the queue is full");
                      } else {
                        refuse(work, outcome.error());
                      }
                    });
}

void TriggerIntake::hold(const WorkPtr& work, const TriggeredRun& run, std::size_t held, std::string why) {
  if (held >= TriggerLimits::kHeldPerDag) {
    return refuse(
        work, {errors::kQueueFull,
               fmt::format("{}, and the DAG holds {} events, the most that it can; send this one again later",
                           why, held)});
  }
  const std::string delivery = finish(work, {DeliveryState::kHeld, run.run_id, {{}, std::move(why)}});
  held_.hold(work->firing.event.trigger.dag->id, run, delivery,
             JsonArray(work->marks.begin(), work->marks.end()));
}

void TriggerIntake::refuse(const WorkPtr& work, const Error& error) {
  const TriggerEvent& event = work->firing.event;
  const bool is_passing = is_passing_refusal(error);
  // An ending cannot be sent again, and its job may be done twice.
  if (is_passing || event.ended_run.empty()) work->marks.clear();
  work->is_news = !is_passing || (event.ended_run.empty() && event.file.empty());
  finish(work, {is_passing ? DeliveryState::kDeferred : DeliveryState::kFailed, {}, error});
}

std::string TriggerIntake::finish(const WorkPtr& work, DeliveryOutcome outcome) {
  const TriggerEvent& event = work->firing.event;
  for (const std::string& mark : work->marks) {
    if (event.is_kept_for_ever) {
      runtime_.write(metadata_write(mark, event_mark_value(event)));
    } else {
      put_expiring(runtime_, mark, event_mark_value(event), runtime_.loop().now() + kEventsKnownFor);
    }
  }
  if (std::string& reason = outcome.reason.message;
      !event.file.empty() && outcome.state > DeliveryState::kHeld)
    reason = event.file + (reason.empty() ? "" : ": ") + reason;
  const std::string delivery =
      work->is_news ? deliveries_.add(event.trigger.dag->id, event.trigger.def->name, event.shown_id, outcome)
                    : "";
  // Later, so that all that the present job writes is in the commit that they wait for.
  runtime_.loop().post([this, work, outcome = std::move(outcome)] {
    for (const auto& end_turn : work->turn_ends) end_turn();
    work->done(outcome);
    runtime_.when_durable([this] { runtime_.end_job(); });
  });
  return delivery;
}

}  // namespace perdure
