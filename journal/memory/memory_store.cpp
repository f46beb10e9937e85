#include "journal/memory/memory_store.hpp"

#include <algorithm>
#include <mutex>
#include <set>

#include "journal/name_range.hpp"
#include "journal/run_index.hpp"
#include "journal/write_rules.hpp"

namespace perdure {
namespace {

struct MemoryRun {
  RunPosition position;
  RunSummary summary;
  std::vector<StoredRecord> records;
  std::map<std::pair<Channel, TaskNumber>, std::vector<std::uint64_t>> sequences;
  std::vector<Message> mailbox;
  std::uint64_t posted = 0;
};

class MemoryStore final : public Store, private WriteTarget {
 public:
  Result<std::vector<WriteOutcome>> commit(std::span<const Write> writes) override {
    const std::scoped_lock lock(mutex_);
    return apply_writes(*this, writes);
  }

  Result<std::optional<StoredRun>> find(std::string_view run_id) const override {
    const std::scoped_lock lock(mutex_);
    const MemoryRun* run = run_named(run_id);
    if (run == nullptr) return std::nullopt;
    return StoredRun{run->summary, run->position.head};
  }

  Result<std::vector<RunSummary>> list(const RunFilter& filter) const override {
    const std::scoped_lock lock(mutex_);
    PERDURE_ASSIGN(const auto page,
                   page_of(filter, [&](const Shelf& shelf) { return newest_on(shelf, filter); }));
    std::vector<RunSummary> summaries;
    summaries.reserve(page.size());
    for (const RunSortKey& sort_key : page) summaries.push_back(runs_.at(sort_key.second).summary);
    return summaries;
  }

  Result<std::map<RunState, std::uint64_t>> count(std::optional<std::string_view> dag) const override {
    const std::scoped_lock lock(mutex_);
    std::map<RunState, std::uint64_t> counts;
    for (std::size_t number = 0; number < kRunStates; ++number) {
      const auto state = static_cast<RunState>(number);
      for (const bool purged : {false, true}) {
        const auto shelf = shelves_.find({std::optional<std::string>(dag), state, false, purged});
        if (shelf != shelves_.end() && !shelf->second.empty()) counts[state] += shelf->second.size();
      }
    }
    return counts;
  }

  Result<std::vector<StoredRecord>> read(std::string_view run_id, Channel channel, TaskNumber task,
                                         std::uint64_t after) const override {
    const std::scoped_lock lock(mutex_);
    std::vector<StoredRecord> records;
    const MemoryRun* run = run_named(run_id);
    if (run == nullptr) return records;
    const auto found = run->sequences.find({channel, indexed_task(channel, task)});
    if (found == run->sequences.end()) return records;
    for (auto next = std::ranges::upper_bound(found->second, after); next != found->second.end(); ++next) {
      PERDURE_TRY(verify_record(run_id, records.emplace_back(run->records[*next - 1])));
    }
    return records;
  }

  Result<std::optional<Trail>> read_trail(std::string_view run_id) const override {
    const std::scoped_lock lock(mutex_);
    const MemoryRun* run = run_named(run_id);
    if (run == nullptr) return std::nullopt;
    return Trail{{run->summary, run->position.head}, run->records};
  }

  Result<std::optional<std::string>> metadata(std::string_view name) const override {
    const std::scoped_lock lock(mutex_);
    return metadata_named(name);
  }

  Result<std::map<std::string, std::string>> metadata_from(std::string_view prefix, std::string_view from,
                                                           std::size_t limit) const override {
    const std::scoped_lock lock(mutex_);
    const auto first = metadata_.lower_bound(std::string(prefix).append(from));
    auto last = first;
    for (; limit > 0 && last != metadata_.end() && last->first.starts_with(prefix); --limit) ++last;
    return std::map<std::string, std::string>(first, last);
  }

  Result<std::map<std::string, std::string>> metadata_before(std::string_view prefix,
                                                             std::optional<std::string_view> before,
                                                             std::size_t limit) const override {
    const std::scoped_lock lock(mutex_);
    const std::optional<std::string> end = end_of_names(prefix, before);
    const auto last = end ? metadata_.lower_bound(*end) : metadata_.end();
    auto first = last;
    for (; limit > 0 && first != metadata_.begin() && std::prev(first)->first.starts_with(prefix); --limit)
      --first;
    return std::map<std::string, std::string>(first, last);
  }

  Result<std::vector<std::string>> runs_with_mail() const override {
    const std::scoped_lock lock(mutex_);
    std::vector<std::string> ids;
    for (const auto& [id, run] : runs_) {
      if (!run.mailbox.empty()) ids.push_back(id);
    }
    return ids;
  }

  Result<std::vector<Message>> mailbox(std::string_view run_id) const override {
    const std::scoped_lock lock(mutex_);
    const MemoryRun* run = run_named(run_id);
    return run == nullptr ? std::vector<Message>() : run->mailbox;
  }

  Result<void> reclaim() const override { return {}; }

  Result<std::uint64_t> back_up(const std::string& /*directory*/, Timestamp /*now*/) const override {
    return Error{errors::kConflict, "this store is only in memory, so it has no files to back up"};
  }

 private:
  Result<const RunPosition*> position(const std::string& run_id) override {
    const MemoryRun* run = run_named(run_id);
    return run == nullptr ? nullptr : &run->position;
  }

  Result<std::optional<std::string>> metadata_value(const std::string& name) override {
    return metadata_named(name);
  }

  Result<void> change(const Append& append) override {
    MemoryRun& run = runs_[append.run_id];
    if (append.summary) replace_summary(run, *append.summary);
    if (run.summary.purged) {
      for (StoredRecord& record : run.records) record.content.reset();
      run.mailbox.clear();
    }
    run.position.head = append.head;
    for (const StoredRecord& record : append.records) {
      const Envelope& envelope = record.envelope;
      run.sequences[{envelope.channel, indexed_task(envelope.channel, envelope.task)}].push_back(
          envelope.sequence);
      run.records.push_back(record);
    }
    return {};
  }

  Result<void> change(const SetMetadata& set) override {
    if (set.value) {
      metadata_[set.name] = *set.value;
    } else {
      metadata_.erase(set.name);
    }
    return {};
  }

  Result<void> change(const PostMessage& post) override {
    MemoryRun& run = runs_.at(post.run_id);
    run.mailbox.push_back({++run.posted, post.body});
    return {};
  }

  Result<void> change(const TakeMessages& take) override {
    std::erase_if(runs_.at(take.run_id).mailbox,
                  [&](const Message& message) { return message.number <= take.through; });
    return {};
  }

  void replace_summary(MemoryRun& run, const RunSummary& summary) {
    const RunSortKey sort_key(summary.created_at, summary.id);
    for (const Shelf& shelf : shelves_of(summary.dag, Shelving(run.summary))) {
      shelves_[shelf].erase(sort_key);
    }
    for (const Shelf& shelf : shelves_of(summary.dag, Shelving(summary))) {
      shelves_[shelf].insert(sort_key);
    }
    run.summary = summary;
    run.position.dag = summary.dag;
    run.position.created_at = summary.created_at;
    run.position.purged = summary.purged;
  }

  std::vector<RunSortKey> newest_on(const Shelf& shelf, const RunFilter& filter) const {
    std::vector<RunSortKey> sort_keys;
    const auto found = shelves_.find(shelf);
    if (found == shelves_.end()) return sort_keys;
    const auto& all = found->second;
    for (auto next = filter.after ? all.upper_bound(*filter.after) : all.begin();
         next != all.end() && sort_keys.size() < filter.limit; ++next) {
      if (filter.since && next->first < *filter.since) break;
      sort_keys.push_back(*next);
    }
    return sort_keys;
  }

  const MemoryRun* run_named(std::string_view run_id) const {
    const auto found = runs_.find(run_id);
    return found == runs_.end() ? nullptr : &found->second;
  }

  std::optional<std::string> metadata_named(std::string_view name) const {
    const auto found = metadata_.find(name);
    return found == metadata_.end() ? std::nullopt : std::optional(found->second);
  }

  mutable std::mutex mutex_;
  std::map<std::string, MemoryRun, std::less<>> runs_;
  std::map<Shelf, std::set<RunSortKey, std::greater<>>> shelves_;
  std::map<std::string, std::string, std::less<>> metadata_;
};

}  // namespace

std::unique_ptr<Store> make_memory_store() { return std::make_unique<MemoryStore>(); }

}  // namespace perdure
