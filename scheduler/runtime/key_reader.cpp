#include "scheduler/runtime/key_reader.hpp"

#include <algorithm>

#include "scheduler/coordination/coordinator.hpp"
#include "scheduler/runtime/metadata.hpp"
#include "scheduler/runtime/run_summary.hpp"

namespace perdure {
namespace {

std::vector<KeyedCall> calls_under_name(const KeyFacts& facts, const Run& run, const Task& task,
                                        const CallIdentity& call, const ResidentJournal& resident) {
  const std::string name = holders_key(run.origin.dag, call);
  if (facts.locked.contains(name)) return {{.state = EffectState::kInFlight}};
  std::vector<KeyHolder> holders = facts.holders.at(name);
  // It may have sent its first call in the decision that is being made.
  const CallOrigin own{run.id, task.number, task.id};
  if (std::ranges::find(holders, own, &KeyHolder::task) == holders.end()) holders.push_back({own});
  std::vector<KeyedCall> calls;
  for (const KeyHolder& holder : holders) {
    auto more = holder.task == own ? keyed_calls_in(*task.steps, own, call, true)
                                   : calls_of_holder(facts, holder, call, resident);
    for (KeyedCall& each : more) {
      if (const auto reuse = holder.reused_by.find(each.origin.step); reuse != holder.reused_by.end())
        each.reused_by = reuse->second;
    }
    calls.insert(calls.end(), more.begin(), more.end());
  }
  return calls;
}

std::vector<CallIdentity> former_forms(const Task& task, const CallIdentity& call, const Json& tools) {
  return call.endpoint.empty() ? std::vector<CallIdentity>()
                               : under_former_names(decode_keyed_tools(tools), task.dag(), call);
}

}  // namespace

std::set<std::string> key_names_of(const Run& run, const Task& task, const CallIdentity& call,
                                   const Json& tools) {
  std::set<std::string> names{holders_key(run.origin.dag, call)};
  for (const CallIdentity& former : former_forms(task, call, tools))
    names.insert(holders_key(run.origin.dag, former));
  return names;
}

std::vector<KeyedCall> calls_of_holder(const KeyFacts& facts, const KeyHolder& holder,
                                       const CallIdentity& call, const ResidentJournal& resident) {
  if (!holder.purged.empty()) return purged_calls_of(holder, call);
  std::optional<HolderJournal> journal = resident(holder.task);
  if (!journal) journal = facts.journals.at({holder.task.run_id, holder.task.task});
  return keyed_calls_in(*journal->steps, holder.task, call, journal->is_running);
}

std::vector<KeyedCall> calls_in_facts(const KeyFacts& facts, const Run& run, const Task& task,
                                      const CallIdentity& call, const ResidentJournal& resident) {
  std::vector<KeyedCall> calls = calls_under_name(facts, run, task, call, resident);
  for (const CallIdentity& former : former_forms(task, call, facts.tools))
    add_former_calls(calls, calls_under_name(facts, run, task, former, resident));
  return calls;
}

Result<KeyFacts> KeyReader::read(const std::string& dag, const std::set<std::string>& names,
                                 const std::set<TaskAddress>& resident) {
  KeyFacts facts;
  PERDURE_ASSIGN(facts.tools, read_metadata(store_, keyed_tools_key(dag)));
  for (const std::string& name : names) {
    Result<void> done = read_key(name, resident, facts);
    // A run may have been purged between the reading of the key and that of its journal.
    if (!done && done.error().type == errors::kPurged) done = read_key(name, resident, facts);
    PERDURE_TRY(done);
  }
  return facts;
}

Result<void> KeyReader::read_key(const std::string& name, const std::set<TaskAddress>& resident,
                                 KeyFacts& facts) {
  PERDURE_ASSIGN(const Json stored, read_metadata(store_, name));
  PERDURE_ASSIGN(facts.holders[name], decode_holders(name, stored));
  for (const KeyHolder& holder : facts.holders[name]) {
    const TaskAddress task(holder.task.run_id, holder.task.task);
    if (!holder.purged.empty() || resident.contains(task) || facts.journals.contains(task)) continue;
    // In this order, since a call that is found in flight after its owner has gone is indeed lost.
    PERDURE_ASSIGN(const auto owner, other_holder(store_, lock_of_run(task.first)));
    PERDURE_ASSIGN(auto steps, steps_of(task, resident.empty() ? "" : resident.begin()->first));
    facts.journals[task] = {std::move(steps), owner.has_value()};
  }
  return {};
}

Result<std::shared_ptr<const StepLog>> KeyReader::steps_of(const TaskAddress& task,
                                                           const std::string& for_run) {
  constexpr std::size_t kJournalsKept = 32;
  PERDURE_ASSIGN(const std::optional<StoredRun> run, store_.find(task.first));
  if (run && run->summary.purged) return purged_error(run->summary);
  const std::uint64_t sequence = run ? run->head.sequence : 0;
  std::unique_lock lock(mutex_);
  for (const KeptJournal& kept : kept_) {
    if (kept.task == task && kept.sequence == sequence) return kept.steps;
  }
  lock.unlock();
  PERDURE_ASSIGN(std::shared_ptr<const StepLog> steps, runs_.read_steps(task.first, task.second));
  lock.lock();
  if (kept_.size() == kJournalsKept) kept_.pop_front();
  kept_.push_back({task, sequence, for_run, steps});
  return steps;
}

void KeyReader::forget(const std::string& run_id) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(kept_, [&](const KeptJournal& kept) { return kept.for_run == run_id; });
}

Result<std::vector<KeyedCall>> StoreKeyBook::calls_with_key(const Run& run, const Task& task,
                                                            const CallIdentity& call) {
  PERDURE_ASSIGN(const Json tools, read_metadata(store_, keyed_tools_key(run.origin.dag)));
  PERDURE_ASSIGN(KeyFacts facts,
                 reader_.read(run.origin.dag, key_names_of(run, task, call, tools), {{run.id, task.number}}));
  facts.tools = tools;
  for (auto& [holder, journal] : facts.journals) {
    PERDURE_ASSIGN(const std::optional<StoredRun> stored, store_.find(holder.first));
    journal.is_running = stored && stored->summary.state == RunState::kRunning;
  }
  return calls_in_facts(facts, run, task, call, [](const CallOrigin&) { return std::nullopt; });
}

}  // namespace perdure
