#pragma once

#include "scheduler/runtime/runtime.hpp"

namespace perdure {

// Makes one daemon of a shared store the one that fires the ticks and applies the retentions, until it stops.
class Lead {
 public:
  // `on_change` may be called at once.
  Lead(Runtime& runtime, std::function<void(bool leads)> on_change)
      : runtime_(runtime), on_change_(std::move(on_change)) {
    runtime_.peers()->on({topics::kBeat, topics::kMembers}, [this](const std::string&) { see_to_it(); });
    see_to_it();
  }
  Lead(const Lead&) = delete;
  Lead& operator=(const Lead&) = delete;
  ~Lead() = default;

  bool is_ours() const { return hold_ != nullptr; }

 private:
  void see_to_it() {
    const bool led = is_ours();
    hold_ = runtime_.draining() ? nullptr : runtime_.peers()->take("schedules");
    if (led != is_ours()) on_change_(is_ours());
  }

  Runtime& runtime_;
  std::function<void(bool)> on_change_;
  HoldPtr hold_;
};

}  // namespace perdure
