#include "scheduler/api/event_hub.hpp"

#include <algorithm>

#include "scheduler/views/events.hpp"

namespace perdure {
namespace {

constexpr const char* kEventsTopic = "events";
constexpr const char* kDeltasTopic = "deltas";  // A listener has come for those of this run.

// What a process asks the others for. Each is somewhat more than its filters pass.
constexpr const char* kWatchOutput = "events_with_output";
constexpr const char* kWatchSteps = "events_with_steps";
constexpr const char* kWatchStates = "events";
std::string watch_of_run(std::string_view run_id) { return "events/" + to_hex(sha256({run_id})); }

std::string watch_of_deltas(std::string_view run_id) { return "deltas/" + to_hex(sha256({run_id})); }

std::string watch_for(const EventFilter& filter) {
  if (filter.run) return watch_of_run(*filter.run);
  if (filter.task) return kWatchOutput;
  return filter.passes("step", "", "") || filter.passes("step_started", "", "") ? kWatchSteps : kWatchStates;
}

}  // namespace

EventHub::EventHub(Runtime& runtime)
    : runtime_(runtime),
      coordinator_(runtime.coordinator()),
      queue_(runtime.loop(), [this] { return listeners_.size(); }),
      deltas_(
          runtime.loop(), [this](const std::string& run_id) { return wants_deltas(run_id); },
          [this](JsonObject piece) {
            queue_.add(1, [this, events = JsonArray(1, Json(std::move(piece)))](std::size_t, std::size_t) {
              publish(events.front());
              pass_on(events);
            });
          }) {
  coordinator_.on({kDeltasTopic}, [this](const std::string& run_id) {
    if (!deltas_.has_any_of(run_id)) return;
    coordinator_.tell(coordinator_.self(), kEventsTopic, "[]");  // A commit finds out who listens.
    runtime_.when_durable(
        [this, run_id] { runtime_.loop().post([this, run_id] { deltas_.send_from_start(run_id); }); });
  });
  coordinator_.on({kEventsTopic}, [this](const std::string& text) {
    const auto events = parse_json(text);
    if (!events || !events->is_array()) return;
    for (const Json& event : events->get_array()) publish(event);
  });
  // Its clients then read again what they may have missed, as after any end of a stream.
  coordinator_.on({topics::kGap}, [this](const std::string&) {
    for (Listener& listener : listeners_) listener.end();
  });
  // With the last daemon, the runs that waited for one have stopped being active.
  coordinator_.on({topics::kMembers},
                  [this, had_daemon = coordinator_.has_daemon()](const std::string&) mutable {
                    if (!std::exchange(had_daemon, coordinator_.has_daemon()) || had_daemon) return;
                    for (Listener& listener : listeners_) listener.end();
                  });
}

void EventHub::pass_on(const JsonArray& events) const {
  if (events.empty() || coordinator_.subscribers().empty()) return;
  const auto& watchers = coordinator_.subscribers();
  const std::string of_run = watch_of_run(json_text(events.front(), "run_id"));
  std::map<MemberId, JsonArray> parcels;
  for (const Json& event : events) {
    const std::string_view type = json_text(event, "type");
    std::vector<std::string_view> subjects{of_run, kWatchOutput};
    if (type != "output") subjects.emplace_back(kWatchSteps);
    if (type != "output" && !type.starts_with("step")) subjects.emplace_back(kWatchStates);
    const std::string of_deltas = type == "delta" ? watch_of_deltas(json_text(event, "run_id")) : "";
    if (type == "delta") subjects = {of_deltas};
    std::set<MemberId> members;
    for (const std::string_view subject : subjects) {
      if (const auto found = watchers.find(subject); found != watchers.end())
        members.insert(found->second.begin(), found->second.end());
    }
    for (const MemberId member : members) parcels[member].push_back(event);
  }
  for (auto& [member, parcel] : parcels) coordinator_.tell(member, kEventsTopic, to_json(std::move(parcel)));
}

bool EventFilter::passes(std::string_view type, std::string_view of_run, std::string_view of_task) const {
  const bool is_named = std::ranges::count(types, type) > 0;
  if (!types.empty() && !is_named) return false;
  if (type == "dags") return is_named || !run;
  if ((run && *run != of_run) || (task && !of_task.empty() && *task != of_task)) return false;
  if (type == "delta") return run && is_named;
  return type != "output" || task || (run && is_named);
}

void EventHub::subscribe(EventFilter filter, const Reply& reply) {
  const auto listener = listeners_.insert(listeners_.end(), {std::move(filter), nullptr});
  listener->subscription = coordinator_.subscribe(watch_for(listener->filter), true, [this, listener, reply] {
    const std::string run_id = listener->filter.run.value_or("");
    if (!listener->filter.passes("delta", run_id, "")) return open_stream(listener, reply);
    listener->to_deltas =
        coordinator_.subscribe(watch_of_deltas(run_id), true, [this, listener, reply, run_id] {
          open_stream(listener, reply);
          deltas_.send_from_start(run_id);
          if (coordinator_.is_shared()) coordinator_.tell(kNoMember, kDeltasTopic, run_id);
        });
  });
}

void EventHub::open_stream(std::list<Listener>::iterator listener, const Reply& reply) {
  listener->stream = reply.responder().open_stream([this, listener] { listeners_.erase(listener); });
  if (listener->is_ended) listener->stream->close();
}

bool EventHub::wants_deltas(const std::string& run_id) const {
  return (coordinator_.is_shared() && coordinator_.subscribers().contains(watch_of_deltas(run_id))) ||
         std::ranges::any_of(listeners_, [&](const Listener& listener) {
           return listener.filter.passes("delta", run_id, "");
         });
}

void EventHub::end_streams_of(std::string_view token) {
  for (Listener& listener : listeners_) {
    if (listener.filter.token == token) listener.end();
  }
}

std::function<void()> EventHub::on_decided(const Run& run, std::span<const Record> records,
                                           std::uint64_t sequence) {
  for (const Record& record : deltas_.is_empty() ? records.first(0) : records) {
    if (const auto* finished = std::get_if<StepFinished>(std::get_if<StepRecord>(&record.body)))
      deltas_.end(run.id, record.task, finished->step);
  }
  if (!is_heard(run.id)) return {};
  // With the task's id, since the run may have left memory by the time that its event is sent.
  const auto told = std::make_shared<std::vector<std::pair<std::string, ToldEvent>>>();
  for (const Record& record : records) {
    if (auto event = tell_record(run, record, sequence++))
      told->emplace_back(record.task == kWholeRun ? "" : run.task(record.task).id, *std::move(event));
  }
  const auto send = [this, told, run_id = run.id, dag = run.origin.dag](std::size_t first, std::size_t end) {
    JsonArray events;
    for (const auto& [task, event] : std::span(*told).subspan(first, end - first))
      publish(events.emplace_back(event_view(run_id, dag, task, event)));
    pass_on(events);
  };
  return [this, count = told->size(), send] { queue_.add(count, send); };
}

// A run that a daemon lets go while it sleeps, or waits for a child or a key, has not stopped.
void EventHub::on_released(const Run& run) {
  if (runtime_.keeps_time() && !runtime_.draining() && run.is_in_progress() && !run.takes_place() &&
      !run.held)
    return;
  tell_of_release(run.id, run.origin.dag, run.state());
}

void EventHub::on_dormant_released(const std::string& run_id, const std::string& dag) {
  tell_of_release(run_id, dag, RunState::kRunning);
}

void EventHub::tell_of_release(const std::string& run_id, const std::string& dag, RunState state) {
  if (!is_heard(run_id)) return;
  queue_.add(1, [this, run_id, dag, state](std::size_t, std::size_t) {
    JsonArray events;
    publish(events.emplace_back(
        JsonObject{{"type", "released"}, {"run_id", run_id}, {"dag", dag}, {"state", name_of(state)}}));
    pass_on(events);
  });
}

// Who listens elsewhere is known only once the events are committed.
bool EventHub::is_heard(std::string_view run_id) const {
  return coordinator_.is_shared() || std::ranges::any_of(listeners_, [&](const Listener& listener) {
           return !listener.filter.run || *listener.filter.run == run_id;
         });
}

void EventHub::publish(const Json& event) {
  const std::string_view type = json_text(event, "type");
  const std::string_view task = json_text(event, "task");
  std::string text;
  for (Listener& listener : listeners_) {
    if (!listener.stream || !listener.filter.passes(type, json_text(event, "run_id"), task)) continue;
    if (type == "delta") {
      if (const auto delta = listener.deltas.take(event)) listener.stream->send(type, to_json(*delta));
      continue;
    }
    if (text.empty()) text = to_json(event);
    listener.stream->send(type, text);
  }
}

}  // namespace perdure
