#include "scheduler/runtime/stored_keys.hpp"

#include <algorithm>

#include "engine/commands/lifecycle.hpp"
#include "scheduler/runtime/runtime.hpp"

namespace perdure {
namespace {

Cells::Edit editing_holders(std::function<void(std::vector<KeyHolder>&)> change) {
  return [change = std::move(change)](const Json& stored) {
    auto all = decode_holders("", stored);
    if (!all) return stored;
    change(*all);
    return encode_holders(*all);
  };
}

}  // namespace

Result<std::vector<KeyHolder>> StoredKeys::holders(const std::string& cell) const {
  PERDURE_ASSIGN(const Json stored, runtime_.cells().get(cell));
  return decode_holders(cell, stored);
}

Result<std::vector<KeyedCall>> StoredKeys::calls_of(const KeyHolder& held, const Run& asking,
                                                    const CallIdentity& call) {
  if (!held.purged.empty()) return purged_calls_of(held, call);
  const CallOrigin& holder = held.task;
  constexpr std::size_t kJournalsKept = 32;
  // Steps are dropped from memory only once they are on disk.
  const LiveRun* live = runtime_.loaded(holder.run_id);
  const Task* task =
      live != nullptr && holder.task <= live->run.tasks.size() ? &live->run.task(holder.task) : nullptr;
  if (task != nullptr && task->steps)
    return keyed_calls_in(*task->steps, holder, call, task->attempt != nullptr);
  if (runtime_.peers() != nullptr && live == nullptr) {
    // In this order, since a call that is found in flight after its owner has gone is indeed lost.
    const bool has_owner = runtime_.peers()->other_holder(hold_on_run(holder.run_id)) != kNoMember;
    PERDURE_ASSIGN(const auto theirs, runtime_.reader().read_steps(holder.run_id, holder.task));
    return keyed_calls_in(*theirs, holder, call, has_owner);
  }
  const TaskAddress address(holder.run_id, holder.task);
  const auto kept = std::ranges::find(journals_, address, &ReadJournal::task);
  if (kept != journals_.end()) return keyed_calls_in(*kept->steps, holder, call, false);
  PERDURE_ASSIGN(auto steps, runtime_.reader().read_steps(holder.run_id, holder.task));
  if (journals_.size() == kJournalsKept) journals_.pop_front();
  journals_.push_back({address, asking.id, std::move(steps)});
  return keyed_calls_in(*journals_.back().steps, holder, call, false);
}

Result<std::vector<KeyedCall>> StoredKeys::calls_with_key(const Run& run, const Task& task,
                                                          const CallIdentity& call) {
  PERDURE_ASSIGN(auto calls, calls_under_name(run, task, call));
  if (call.endpoint.empty()) return calls;
  PERDURE_ASSIGN(const Json tools, runtime_.cells().get(keyed_tools_cell(run.origin.dag)));
  for (const CallIdentity& former : under_former_names(decode_keyed_tools(tools), task.dag(), call)) {
    PERDURE_ASSIGN(auto earlier, calls_under_name(run, task, former));
    add_former_calls(calls, std::move(earlier));
  }
  return calls;
}

Result<std::vector<KeyedCall>> StoredKeys::calls_under_name(const Run& run, const Task& task,
                                                            const CallIdentity& call) {
  const std::string cell = key_cell(run.origin.dag, call);
  if (Peers* peers = runtime_.peers()) {
    HoldPtr hold = peers->take(cell);
    if (!hold) return std::vector<KeyedCall>{{.state = EffectState::kInFlight}};
    runtime_.loop().post([until_the_job_has_ended = std::move(hold)] {});
  }
  auto calls = calls_in_cell(cell, run, task, call);
  // Another process may have purged a run between the reading of the cell and that of its journal.
  return !calls && calls.error().type == errors::kPurged ? calls_in_cell(cell, run, task, call)
                                                         : std::move(calls);
}

Result<std::vector<KeyedCall>> StoredKeys::calls_in_cell(const std::string& cell, const Run& run,
                                                         const Task& task, const CallIdentity& call) {
  PERDURE_ASSIGN(auto all, holders(cell));
  // It may have sent its first call in the decision that is being made.
  const CallOrigin own{run.id, task.number, task.id};
  if (std::ranges::find(all, own, &KeyHolder::task) == all.end()) all.push_back({own});
  std::vector<KeyedCall> calls;
  for (const KeyHolder& holder : all) {
    PERDURE_ASSIGN(const auto more, holder.task == own ? keyed_calls_in(*task.steps, own, call, true)
                                                       : calls_of(holder, run, call));
    calls.insert(calls.end(), more.begin(), more.end());
  }
  return calls;
}

void StoredKeys::wake_after(const Run& run, const Task& task, const CallIdentity& /*asked*/,
                            const CallOrigin& call) {
  constexpr Duration kLookAgainAfter = std::chrono::milliseconds(100);
  if (runtime_.peers() == nullptr || runtime_.loaded(call.run_id) != nullptr) {
    waiters_[{{call.run_id, call.task}, call.step}].emplace(run.id, task.number);
    return;
  }
  EventLoop& loop = runtime_.loop();
  if (watching_others_.empty())
    loop.after(kLookAgainAfter, [this] { wake(std::exchange(watching_others_, {})); });
  watching_others_.emplace(run.id, task.number);
}

Result<void> StoredKeys::note_tool(const Run& run, const CallIdentity& call) {
  if (call.endpoint.empty()) return {};
  const std::string cell = keyed_tools_cell(run.origin.dag);
  const Json tool = keyed_tool_entry(call);
  if (!noted_tools_.insert(cell + to_json(tool)).second) return {};
  return runtime_.cells().edit(cell, [tool](const Json& stored) {
    JsonArray tools = stored.is_array() ? stored.get_array() : JsonArray();
    if (std::ranges::count(tools, tool) == 0) tools.push_back(tool);
    return Json(std::move(tools));
  });
}

// Tasks whose calls did nothing drop out of the list. One that sends its call again joins it again.
Result<void> StoredKeys::claim(const Run& run, const Task& task, const StepBegan& step) {
  const CallIdentity call = identity_of(step);
  const std::string cell = key_cell(run.origin.dag, call);
  PERDURE_ASSIGN(const auto all, holders(cell));
  PERDURE_TRY(note_tool(run, call));
  const CallOrigin own{run.id, task.number, task.id};
  // The list is in the order of acting. A reuse passes no later call, since nobody is shown one for it.
  if (step.reused() && std::ranges::find(all, own, &KeyHolder::task) != all.end()) return {};
  std::vector<CallOrigin> dropped{own};
  // Without the hold, one of them might be sending its call again just now.
  const bool may_drop = runtime_.peers() == nullptr || runtime_.peers()->held(cell) != nullptr;
  for (const KeyHolder& holder : all) {
    if (holder.task == own || !may_drop) continue;
    const auto calls = calls_of(holder, run, call);
    if (!calls && calls.error().type != errors::kPurged) return calls.error();
    if (calls && calls->empty()) dropped.push_back(holder.task);
  }
  return runtime_.cells().edit(cell, editing_holders([own, dropped](std::vector<KeyHolder>& listed) {
                                 std::erase_if(listed, [&](const KeyHolder& holder) {
                                   return std::ranges::count(dropped, holder.task) > 0;
                                 });
                                 listed.push_back({own});
                               }));
}

Result<void> StoredKeys::keep_after_purge(const KeptKey& key) {
  const CallOrigin& purged = key.holder.task;
  std::erase_if(journals_, [&](const ReadJournal& kept) { return kept.task.first == purged.run_id; });
  PERDURE_TRY(holders(key.cell));
  return runtime_.cells().edit(key.cell, editing_holders([kept = key.holder](std::vector<KeyHolder>& all) {
                                 const auto place = std::ranges::find_if(all, [&](const KeyHolder& holder) {
                                   return holder.task.run_id == kept.task.run_id &&
                                          holder.task.task == kept.task.task;
                                 });
                                 if (place == all.end()) return;
                                 *place = kept;
                                 if (kept.purged.empty()) all.erase(place);
                               }));
}

std::function<void()> StoredKeys::on_decided(const Run& run, std::span<const Record> records,
                                             std::uint64_t /*sequence*/) {
  std::erase_if(journals_, [&](const ReadJournal& kept) { return kept.task.first == run.id; });
  std::set<TaskAddress> woken;
  for (const Record& record : records) {
    const auto* step = std::get_if<StepRecord>(&record.body);
    const auto* began = std::get_if<StepBegan>(step);
    const ToolStep* call = began != nullptr ? began->as<ToolStep>() : nullptr;
    // A reuse of a left-over call may be the first that it is known by a key.
    if (call != nullptr && !call->key.empty() && (!call->reused || call->continues != kNoStep)) {
      if (const auto claimed = claim(run, run.task(record.task), *began); !claimed)
        runtime_.fail(claimed.error());
    }
    const auto* finished = std::get_if<StepFinished>(step);
    if (finished == nullptr || waiters_.empty()) continue;
    const StepNumber entry = run.task(record.task).steps->step(finished->step).entry();
    if (auto waiting = waiters_.extract({{run.id, record.task}, entry})) woken.merge(waiting.mapped());
  }
  if (woken.empty()) return {};
  return [this, woken = std::move(woken)] { wake(woken); };
}

void StoredKeys::on_released(const Run& run) {
  std::erase_if(journals_, [&](const ReadJournal& kept) { return kept.for_run == run.id; });
}

void StoredKeys::wake(const std::set<TaskAddress>& waiters) {
  for (const auto& [run_id, number] : waiters) {
    LiveRun* live = runtime_.loaded(run_id);
    if (live == nullptr || number > live->run.tasks.size()) continue;
    Task& task = live->run.task(number);
    runtime_.change(*live, {}, [&](Decision& decision) { wake_task(decision, task); });
  }
}

}  // namespace perdure
