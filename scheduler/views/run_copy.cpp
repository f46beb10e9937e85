#include "scheduler/views/run_copy.hpp"

#include <algorithm>
#include <utility>

namespace perdure {
namespace {

constexpr std::uint64_t kRecordsWorthKeeping = 256;
constexpr std::size_t kCopiesKept = 4;

}  // namespace

Result<void> RunCopy::catch_up(RunReader& reader) {
  const std::uint64_t after = stored_.head.sequence;
  PERDURE_ASSIGN(stored_, reader.find_whole(run_.id));
  if (stored_.head.sequence == after) return {};
  const auto tell = [this](const Record& record, std::uint64_t sequence) {
    state_events_.resize(run_.tasks.size() + 1);
    if (!keeps_logs_ || record.task == kWholeRun) return;
    if (auto event = tell_record(run_, record, sequence))
      state_events_[record.task].push_back(*std::move(event));
  };
  PERDURE_TRY(reader.apply_stored(run_, Channel::kState, kWholeRun, {after, stored_.head.sequence}, tell));
  const TaskNumber kept = last_asked_;
  for (Task& task : run_.tasks) {
    if (task.is_working() || task.number == kept) {
      PERDURE_TRY(load_steps(reader, task));
    } else if (task.steps) {
      task.steps.reset();
      steps_.erase(task.number);
    }
  }
  last_asked_ = kept;
  return {};
}

RunReader::Visitor RunCopy::telling_into(std::vector<ToldEvent>& events) const {
  if (!keeps_logs_) return {};
  return [this, &events](const Record& record, std::uint64_t sequence) {
    std::optional<ToldEvent> event = tell_record(run_, record, sequence);
    if (!event) return;
    const std::vector<ToldEvent>& of_state = state_events_[record.task];
    const auto later = std::ranges::upper_bound(of_state, sequence, {}, &ToldEvent::sequence);
    event->attempt = later == of_state.begin() ? 0 : std::prev(later)->attempt;
    events.push_back(*std::move(event));
  };
}

Result<void> RunCopy::load_steps(RunReader& reader, Task& task) {
  if (!task.steps) task.steps = std::make_unique<StepLog>();
  LoadedSteps& loaded = steps_[task.number];
  const RunReader::Sequences part{loaded.through, stored_.head.sequence};
  if (task.attempts > 0 && part.after < part.through) {
    const auto read =
        reader.apply_stored(run_, Channel::kSteps, task.number, part, telling_into(loaded.events));
    if (!read) {
      task.steps.reset();
      steps_.erase(task.number);
      return read.error();
    }
  }
  loaded.through = part.through;
  last_asked_ = task.number;
  return {};
}

Result<JsonArray> RunCopy::log_of(RunReader& reader, Task& task, std::uint64_t after) {
  PERDURE_TRY(load_steps(reader, task));
  std::vector<ToldEvent> events;
  PERDURE_TRY(reader.apply_stored(run_, Channel::kLog, task.number, {after, stored_.head.sequence},
                                  telling_into(events)));
  for (const auto* kept : {&state_events_[task.number], &steps_[task.number].events})
    events.insert(events.end(), std::ranges::upper_bound(*kept, after, {}, &ToldEvent::sequence),
                  kept->end());
  std::ranges::sort(events, {}, &ToldEvent::sequence);
  JsonArray entries;
  for (const ToldEvent& event : events) entries.emplace_back(event_view(run_, event));
  return entries;
}

Result<std::unique_ptr<RunCopy>> RunCopies::take(RunReader& reader, const std::string& run_id) {
  std::unique_ptr<RunCopy> copy;
  {
    const std::scoped_lock lock(mutex_);
    const auto found =
        std::ranges::find_if(kept_, [&](const Kept& kept) { return kept.copy->run().id == run_id; });
    if (found != kept_.end()) {
      copy = std::move(found->copy);
      kept_.erase(found);
    }
  }
  if (!copy) copy = std::make_unique<RunCopy>(run_id, /*keeps_logs=*/true);
  PERDURE_TRY(copy->catch_up(reader));
  return copy;
}

// Here and below, a copy is freed only after the lock.
void RunCopies::give_back(std::unique_ptr<RunCopy> copy) {
  if (copy->stored().head.sequence < kRecordsWorthKeeping) return;
  std::list<Kept> dropped;
  const std::scoped_lock lock(mutex_);
  kept_.push_back({std::move(copy)});
  if (kept_.size() > kCopiesKept) dropped.splice(dropped.end(), kept_, kept_.begin());
}

bool RunCopies::drop_unused() {
  std::list<Kept> dropped;
  const std::scoped_lock lock(mutex_);
  for (auto next = kept_.begin(); next != kept_.end();) {
    if (const auto kept = next++; std::exchange(kept->is_unused, true))
      dropped.splice(dropped.end(), kept_, kept);
  }
  return !kept_.empty();
}

bool RunCopies::is_empty() const {
  const std::scoped_lock lock(mutex_);
  return kept_.empty();
}

}  // namespace perdure
