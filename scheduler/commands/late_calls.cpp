#include "scheduler/commands/late_calls.hpp"

#include <fmt/core.h>

#include "engine/replay/checks.hpp"
#include "journal/record_codec.hpp"

namespace perdure {

Result<bool> was_cut_off_by_takeover(const Store& store, const std::string& run_id, TaskNumber task,
                                     StepNumber step) {
  PERDURE_ASSIGN(const auto records, store.read(run_id, Channel::kSteps, task, 0));
  StepNumber begun = 0;
  std::uint64_t epoch = 0;
  for (const StoredRecord& stored : records) {
    PERDURE_ASSIGN(const Record record, decode_record(stored, {}));
    const auto& body = std::get<StepRecord>(record.body);
    if (std::holds_alternative<StepBegan>(body) && ++begun == step) epoch = stored.envelope.epoch;
    const auto* finished = std::get_if<StepFinished>(&body);
    if (finished != nullptr && finished->step == step) return stored.envelope.epoch != epoch;
  }
  return true;  // It has no end yet.
}

Result<void> check_cannot_arrive(const Run& run, const Interrupt& interrupt, Timestamp now) {
  if (interrupt.closing || interrupt.request.kind != InterruptKind::kOutcomeUnknown) return {};
  const Task& task = run.task(interrupt.task);
  const Timestamp safe = can_land_until(run, task, task.steps->step(interrupt.request.step));
  if (now >= safe) return {};
  return Error{
      errors::kConflict,
      fmt::format("{} was sent by a process that lost its lease, and may still arrive until {}, when its "
                  "timeout has passed. Look again after that, and then say that it did not run",
                  request_label(interrupt.request), format_timestamp(safe))};
}

}  // namespace perdure
