#include "scheduler/runtime/stored_keys.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace perdure {
namespace {

std::string ledger_subject(std::string_view run_id, TaskNumber task) {
  return fmt::format("ledger/{}/{}", run_id, task);
}

}  // namespace

StoredKeys::StoredKeys(KeyedRuns& runs, KeyReader& reader, EventLoop& loop, Commits& commits, SideWork& side,
                       Coordinator& coordinator)
    : runs_(runs),
      reader_(reader),
      loop_(loop),
      commits_(commits),
      side_(side),
      coordinator_(coordinator),
      waiters_(loop, [this](const TaskAddress& task, const std::string& key) {
        runs_.wake(task);
        const auto wanted = wanted_.find(task);
        return wanted != wanted_.end() && wanted->second.second.contains(key);
      }) {}

bool StoredKeys::look_up(const Run& run, const Task& task, const CallIdentity& call) {
  const TaskAddress address(run.id, task.number);
  const bool is_its_turn = at_hand_ && at_hand_->task == address;
  if (is_its_turn && !at_hand_->facts) return true;
  std::set<std::string> names = key_names_of(run, task, call, is_its_turn ? at_hand_->facts->tools : Json());
  if (is_its_turn) {
    at_hand_->asked.insert(names.begin(), names.end());
    const KeyFacts& facts = *at_hand_->facts;
    const auto is_known = [&](const std::string& name) {
      return facts.holders.contains(name) || facts.locked.contains(name);
    };
    if (std::ranges::all_of(names, is_known)) return true;
  }
  if (wanted_.empty()) loop_.post([this] { begin_lookups(); });
  Keys& wanted = wanted_[address];
  wanted.first = run.origin.dag;
  wanted.second.merge(names);
  return false;
}

void StoredKeys::begin_lookups() {
  for (const auto& [task, wanted] : std::exchange(wanted_, {})) {
    const auto [lookup, is_new] = lookups_.try_emplace(wanted, Lookup{.began = changes_});
    lookup->second.tasks.insert(task);
    if (!is_new) continue;
    for (const std::string& name : wanted.second) {
      coordinator_.lock(name, [this, entry = lookup, name](LockPtr lock) {
        entry->second.locks[name] = std::move(lock);
        if (entry->second.locks.size() == entry->first.second.size()) read(entry->first);
      });
    }
  }
}

// `keys` is the lookup's own, and lasts until it is delivered.
void StoredKeys::read(const Keys& keys) {
  lookups_.at(keys).began = changes_;
  commits_.when_durable([this, &keys] {
    const Lookup& lookup = lookups_.at(keys);
    std::set<std::string> names;
    std::set<std::string> locked;
    for (const auto& [name, lock] : lookup.locks) (lock ? names : locked).insert(name);
    std::set<TaskAddress> in_memory;
    for (const TaskAddress& task : lookup.tasks) {
      if (resident({task.first, task.second})) in_memory.insert(task);
    }
    side_.request([&reader = reader_, dag = keys.first, names,
                   in_memory] { return reader.read(dag, names, in_memory); },
                  [this, &keys, locked](Result<KeyFacts> facts) {
                    if (facts && is_outdated(keys, *facts)) return read(keys);
                    if (facts) facts->locked = locked;
                    deliver(keys, std::move(facts));
                  });
  });
}

bool StoredKeys::is_outdated(const Keys& keys, const KeyFacts& facts) const {
  const auto has_changed = [this, began = lookups_.at(keys).began](const std::string& subject) {
    const auto change = last_changes_.find(subject);
    return change != last_changes_.end() && change->second > began;
  };
  const auto is_unknown = [&](const KeyHolder& holder) {
    const CallOrigin& task = holder.task;
    return holder.purged.empty() && !resident(task) &&
           (!facts.journals.contains({task.run_id, task.task}) ||
            has_changed(ledger_subject(task.run_id, task.task)));
  };
  return has_changed(keyed_tools_key(keys.first)) || std::ranges::any_of(facts.holders, [&](const auto& key) {
           return has_changed(key.first) || std::ranges::any_of(key.second, is_unknown);
         });
}

void StoredKeys::deliver(const Keys& keys, Result<KeyFacts> facts) {
  const auto lookup = lookups_.extract(keys);
  at_hand_ = AtHand{std::move(facts)};
  for (const TaskAddress& task : lookup.mapped().tasks) {
    at_hand_->task = task;
    at_hand_->asked.clear();
    runs_.wake(task);
    // If it wants more, it is to have all at once, or it would ask for one and the other in turn for ever.
    if (const auto wanted = wanted_.find(task); wanted != wanted_.end())
      wanted->second.second.merge(at_hand_->asked);
  }
  at_hand_.reset();
  for (const std::string& name : lookup.key().second)
    waiters_.on_looked_up(name, lookup.mapped().tasks.size());
}

// Steps are dropped from memory only once they are on disk, so in a later job.
std::optional<HolderJournal> StoredKeys::resident(const CallOrigin& holder) const {
  const Task* task = runs_.loaded_task({holder.run_id, holder.task});
  if (task == nullptr || !task->steps) return std::nullopt;
  return HolderJournal{{std::shared_ptr<void>(), task->steps.get()}, task->attempt != nullptr};
}

Result<std::vector<KeyedCall>> StoredKeys::calls_with_key(const Run& run, const Task& task,
                                                          const CallIdentity& call) {
  // A call that was expected to replay and does not has not been looked up. Its key counts as in use until
  // then.
  if (!look_up(run, task, call)) return std::vector<KeyedCall>{{.state = EffectState::kInFlight}};
  if (!at_hand_->facts) return at_hand_->facts.error();
  return calls_in_facts(*at_hand_->facts, run, task, call,
                        [this](const CallOrigin& holder) { return resident(holder); });
}

void StoredKeys::wake_after(const Run& run, const Task& task, const CallIdentity& call,
                            const CallOrigin& busy) {
  std::optional<KeyWaiters::Call> own;
  if (resident(busy)) own.emplace(TaskAddress(busy.run_id, busy.task), busy.step);
  waiters_.add({run.id, task.number}, holders_key(run.origin.dag, call), own);
}

void StoredKeys::note_change(std::string subject) {
  if (lookups_.empty()) return last_changes_.clear();
  last_changes_[std::move(subject)] = ++changes_;
  if (last_changes_.size() < sweep_at_) return;
  std::uint64_t oldest = changes_;
  for (const auto& lookup : lookups_) oldest = std::min(oldest, lookup.second.began);
  std::erase_if(last_changes_, [&](const auto& change) { return change.second <= oldest; });
  sweep_at_ = 2 * (last_changes_.size() + lookups_.size() + 32);
}

void StoredKeys::edit_holders(const std::string& key, const HoldersEdit& change) {
  note_change(key);
  if (at_hand_ && at_hand_->facts && at_hand_->facts->holders.contains(key))
    change(at_hand_->facts->holders[key]);
  commits_.write(metadata_edit(key, [change](const Json& stored) {
    auto holders = decode_holders("", stored);
    if (!holders) return stored;  // Each lookup reports that.
    change(*holders);
    return encode_holders(*holders);
  }));
}

void StoredKeys::note_tool(const Run& run, const CallIdentity& call) {
  if (call.endpoint.empty()) return;
  const std::string name = keyed_tools_key(run.origin.dag);
  const Json tool = keyed_tool_entry(call);
  if (!noted_tools_.insert(name + to_json(tool)).second) return;
  note_change(name);
  commits_.write(metadata_edit(name, [tool](const Json& stored) {
    JsonArray tools = stored.is_array() ? stored.get_array() : JsonArray();
    if (std::ranges::count(tools, tool) == 0) tools.push_back(tool);
    return Json(std::move(tools));
  }));
}

// Tasks whose calls did nothing drop out of the list. One that sends its call again joins it again.
void StoredKeys::claim(const Run& run, const Task& task, const StepBegan& step) {
  const CallIdentity call = identity_of(step);
  const std::string key = holders_key(run.origin.dag, call);
  note_tool(run, call);
  const CallOrigin own{run.id, task.number, task.id};
  std::vector<CallOrigin> dropped{own};
  // Without the lock, one of them might be sending its call again just now.
  if (at_hand_ && at_hand_->facts && at_hand_->facts->holders.contains(key)) {
    const auto in_memory = [this](const CallOrigin& holder) { return resident(holder); };
    for (const KeyHolder& holder : at_hand_->facts->holders[key]) {
      if (calls_of_holder(*at_hand_->facts, holder, call, in_memory).empty()) dropped.push_back(holder.task);
    }
  }
  edit_holders(key, [own, dropped, is_reuse = step.reused()](std::vector<KeyHolder>& listed) {
    // The list is in the order of acting. A reuse passes no later call, since nobody is shown one for it.
    const auto known = std::ranges::find(listed, own, &KeyHolder::task);
    if (is_reuse && known != listed.end()) return;
    KeyHolder holder{.task = own};
    if (known != listed.end()) holder.reused_by = known->reused_by;
    std::erase_if(listed, [&](const KeyHolder& each) { return std::ranges::count(dropped, each.task) > 0; });
    listed.push_back(std::move(holder));
  });
}

// Whoever undoes the call is then asked first.
void StoredKeys::note_reuse(const Run& run, const StepBegan& step) {
  const auto note = [origin = *step.as<ToolStep>()->origin, by = run.id](std::vector<KeyHolder>& listed) {
    for (KeyHolder& holder : listed) {
      if (holder.task.run_id == origin.run_id && holder.task.task == origin.task && holder.purged.empty())
        holder.reused_by.emplace(origin.step, by);
    }
  };
  edit_holders(holders_key(run.origin.dag, identity_of(step)), note);
}

void StoredKeys::keep_after_purge(const KeptKey& key) {
  edit_holders(key.meta, [kept = key.holder](std::vector<KeyHolder>& all) {
    const auto is_its = [&](const KeyHolder& holder) {
      return holder.task.run_id == kept.task.run_id && holder.task.task == kept.task.task;
    };
    // A purge that was cut off and a retry after it can have left the task in the list twice.
    const auto last = std::find_if(all.rbegin(), all.rend(), is_its);
    if (last == all.rend()) return;
    *last = kept;
    const auto end = kept.purged.empty() ? last.base() : std::prev(last.base());
    all.erase(std::remove_if(all.begin(), end, is_its), end);
  });
}

std::function<void()> StoredKeys::on_decided(const Run& run, std::span<const Record> records,
                                             std::uint64_t /*sequence*/) {
  std::vector<KeyWaiters::Call> ended;
  for (const Record& record : records) {
    const auto* step = std::get_if<StepRecord>(&record.body);
    if (step == nullptr) continue;
    if (!lookups_.empty()) note_change(ledger_subject(run.id, record.task));
    const auto* began = std::get_if<StepBegan>(step);
    const ToolStep* tool = began != nullptr ? began->as<ToolStep>() : nullptr;
    // A reuse of a left-over call may be the first that it is known by a key.
    if (tool != nullptr && !tool->key.empty() && (!tool->reused || tool->continues != kNoStep)) {
      claim(run, run.task(record.task), *began);
    } else if (tool != nullptr && !tool->key.empty() && tool->origin->run_id != run.id) {
      note_reuse(run, *began);
    }
    const auto* finished = std::get_if<StepFinished>(step);
    if (finished == nullptr || waiters_.is_empty()) continue;
    KeyWaiters::Call call({run.id, record.task}, run.task(record.task).steps->step(finished->step).entry());
    if (waiters_.awaits(call)) ended.push_back(std::move(call));
  }
  if (ended.empty()) return {};
  return [this, ended = std::move(ended)] {
    for (const KeyWaiters::Call& call : ended) waiters_.on_call_ended(call);
  };
}

}  // namespace perdure
