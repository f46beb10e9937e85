#include "scheduler/api/change_log.hpp"

#include "scheduler/services/changes.hpp"

namespace perdure {

ChangeLog::ChangeLog(Runtime& runtime) : runtime_(runtime) {
  // So that two processes' changes of one moment differ.
  noted_ = runtime.coordinator().self() % 100'000 * 100'000;
}

void ChangeLog::note(std::string_view caller, std::string_view action, std::string_view subject) {
  runtime_.write(change_metadata(runtime_.loop().now(), ++noted_, caller, action, subject));
}

}  // namespace perdure
