#pragma once

#include <cstdint>
#include <string_view>

#include "scheduler/runtime/runtime.hpp"

namespace perdure {

// Records who made the changes that belong to no run's journal.
class ChangeLog {
 public:
  explicit ChangeLog(Runtime& runtime);

  // With the commit of the present job.
  void note(std::string_view caller, std::string_view action, std::string_view subject);

 private:
  Runtime& runtime_;
  std::uint64_t noted_ = 0;
};

}  // namespace perdure
