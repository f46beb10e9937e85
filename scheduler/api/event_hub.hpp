#pragma once

#include <list>
#include <memory>
#include <optional>
#include <string>

#include "scheduler/api/delta_streams.hpp"
#include "scheduler/api/event_queue.hpp"
#include "scheduler/api/reply.hpp"
#include "scheduler/runtime/runtime.hpp"

namespace perdure {

inline constexpr auto kEventTypes =
    names("run", "task", "step_started", "step", "interrupt", "output", "released", "dags", "delta");

struct EventFilter {
  std::optional<std::string> run;
  std::optional<std::string> task;
  std::string token;               // The name of the one that opened the stream, if any.
  std::vector<std::string> types;  // Of kEventTypes; all if empty.

  // What processes print goes only to a stream of one task, or of one run that names the type. What models
  // write goes only to a stream of one run that names its type.
  bool passes(std::string_view type, std::string_view of_run, std::string_view of_task) const;
};

// Sends what has been committed to the clients that listen. It costs nothing while none does, unless the
// store is shared: there it also passes events on to the processes whose clients listen.
class EventHub final : public RunObserver {
 public:
  explicit EventHub(Runtime& runtime);

  void subscribe(EventFilter filter, const Reply& reply);
  void end_streams_of(std::string_view token);
  // A DAG file or a pause has changed, and that is on disk.
  void tell_of_dags() { publish(JsonObject{{"type", "dags"}}); }
  // Before the streams are closed.
  void flush() { queue_.flush(); }

  std::function<void()> on_decided(const Run& run, std::span<const Record> records,
                                   std::uint64_t sequence) override;
  void on_text(const Run& run, const Task& task, StepNumber step, const TextDelta& delta) override {
    deltas_.add(run, task, step, delta);
  }
  void on_released(const Run& run) override;
  void on_dormant_released(const std::string& run_id, const std::string& dag) override;

 private:
  struct Listener {
    EventFilter filter;
    std::shared_ptr<EventStream> stream;  // Null until the other processes know of the subscription.
    std::shared_ptr<Subscription> subscription;
    std::shared_ptr<Subscription> to_deltas;
    DeltaReader deltas;
    bool is_ended = false;

    void end() {
      is_ended = true;
      if (stream) stream->close();
    }
  };

  bool is_heard(std::string_view run_id) const;
  void tell_of_release(const std::string& run_id, const std::string& dag, RunState state);
  bool wants_deltas(const std::string& run_id) const;
  void open_stream(std::list<Listener>::iterator listener, const Reply& reply);
  void publish(const Json& event);

  void pass_on(const JsonArray& events) const;

  Runtime& runtime_;
  Coordinator& coordinator_;
  std::list<Listener> listeners_;
  EventQueue queue_;
  DeltaStreams deltas_;
};

}  // namespace perdure
