#pragma once

#include <list>
#include <memory>
#include <optional>
#include <string>

#include "scheduler/http/message.hpp"
#include "scheduler/runtime/runtime.hpp"

namespace perdure {

struct EventFilter {
  std::optional<std::string> run;
  std::optional<std::string> task;  // Only a stream of one task carries what its processes print.
  std::string token;                // The name of the one that opened the stream, if any.
};

// Sends what has been committed to the clients that listen. It costs nothing while none does.
class EventHub final : public RunObserver {
 public:
  void subscribe(EventFilter filter, Responder& responder);
  void end_streams_of(std::string_view token) const;

  std::function<void()> on_decided(const Run& run, std::span<const Record> records,
                                   std::uint64_t sequence) override;
  void on_released(const Run& run) override;

 private:
  struct Listener {
    EventFilter filter;
    std::shared_ptr<EventStream> stream;
  };

  bool is_heard(const Run& run) const;
  void publish(const Json& event) const;

  std::list<Listener> listeners_;
};

}  // namespace perdure
