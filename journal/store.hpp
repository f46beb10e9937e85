#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "engine/records/states.hpp"
#include "journal/envelope.hpp"
#include "journal/membership.hpp"

namespace perdure {

// What lists show of a run. It is derived from the records, and written in the same commit as they are.
struct RunSummary {
  std::string id;
  std::string dag;       // Never changes.
  Timestamp created_at;  // Never changes.
  RunState state = RunState::kQueued;
  std::uint32_t open_interrupts = 0;
  std::string details;  // JSON that the store does not look into.
  bool purged = false;  // See Append.
  bool operator==(const RunSummary&) const = default;
};

struct StoredRun {
  RunSummary summary;
  ChainHead head;
};

// A whole run, as it stood at one moment.
struct Trail {
  StoredRun run;
  std::vector<StoredRecord> records;  // In sequence.
};

// Adds records to a run. It is refused unless `expected_sequence` is the run's last and `epoch` is at least
// the run's; a higher epoch takes the run over and fences the earlier owner. With an expected sequence of 0
// it creates the run if absent, and must carry a summary and a record. It is also refused if its records do
// not continue the run's chain, or its summary changes what never changes.
//
// An append whose summary says `purged` takes the run's messages, and from then on no read returns the
// content of an earlier record. Its cost does not grow with the run, since Store::reclaim() erases that
// content later. It must leave the run ended, and nothing is accepted for that run afterwards.
struct Append {
  std::string run_id;
  std::uint64_t expected_sequence = 0;
  ChainHead head;  // After these records; it holds the owner's epoch.
  std::vector<StoredRecord> records;
  std::optional<RunSummary> summary;  // If it changed.
  // With a purge: the prefixes of the metadata keys whose earlier values held some of the run's content.
  std::vector<std::string> purged_metadata;
};

// Compare-and-set on a named value that belongs to no run. No value means absent.
struct SetMetadata {
  std::string name;
  std::optional<std::string> expected;
  std::optional<std::string> value;
};

// Changes a metadata key that other processes may be changing too. It is never refused. The function gets the
// present value, on the committing thread and perhaps more than once.
struct EditMetadata {
  std::string name;
  std::function<std::optional<std::string>(const std::optional<std::string>&)> edit;
  // A value that stays as it is need not be written again, nor be the same when the commit is made.
  bool skips_if_same = false;
};

// Leaves a message for the owner of a run. Refused if there is no such run.
struct PostMessage {
  std::string run_id;
  std::string body;
};

// Removes a run's messages up to and including this number. Refused if there is no such run.
struct TakeMessages {
  std::string run_id;
  std::uint64_t through = 0;
};

using Write = std::variant<Append, SetMetadata, EditMetadata, PostMessage, TakeMessages, ClusterWrite>;

enum class WriteOutcome : std::uint8_t { kApplied, kRefused };

struct Message {
  std::uint64_t number = 0;  // Rises within a run, and is never used twice.
  std::string body;
};

struct RunFilter {
  std::optional<std::string> dag;
  std::vector<RunState> states;    // Any of them; all if empty.
  std::optional<Timestamp> since;  // Created at or after.
  bool with_interrupts = false;
  bool without_purged = false;
  // Paging: only runs that come after this one in the listing's order.
  std::optional<std::pair<Timestamp, std::string>> after;
  std::size_t limit = SIZE_MAX;
};

// Durable runs. One thread at a time commits; any thread may read meanwhile, and sees only whole commits.
// Errors are errors::kStore.
class Store {
 public:
  virtual ~Store() = default;

  // Applies the writes in order, each whole or not at all, and returns once they are on disk: one sync for
  // all. After an error their fate is unknown, and every later commit fails too.
  virtual Result<std::vector<WriteOutcome>> commit(std::span<const Write> writes) = 0;

  virtual Result<std::optional<StoredRun>> find(std::string_view run_id) const = 0;
  // Newest first, by falling creation time and id. The cost follows the page, not the size of the store.
  virtual Result<std::vector<RunSummary>> list(const RunFilter& filter) const = 0;
  // How many runs are in each state, of one DAG or of all, without reading them. Empty states are absent.
  virtual Result<std::map<RunState, std::uint64_t>> count(std::optional<std::string_view> dag) const = 0;

  // In sequence, after `after`. Channel::kState holds the records of every task, and passes `task` over. Both
  // reads pass each record through verify_record, and find nothing for a run that does not exist.
  virtual Result<std::vector<StoredRecord>> read(std::string_view run_id, Channel channel, TaskNumber task,
                                                 std::uint64_t after) const = 0;
  Result<std::vector<StoredRecord>> read_all(std::string_view run_id) const;
  // Verifies nothing, so that an audit can name the first fault.
  virtual Result<std::optional<Trail>> read_trail(std::string_view run_id) const = 0;

  virtual Result<std::optional<std::string>> metadata(std::string_view name) const = 0;
  // The first `limit` metadata keys that have the prefix, from the name `prefix + from` on.
  virtual Result<std::map<std::string, std::string>> metadata_from(std::string_view prefix,
                                                                   std::string_view from,
                                                                   std::size_t limit) const = 0;
  // The last `limit` metadata keys that have the prefix, and names that come before `prefix + before`.
  virtual Result<std::map<std::string, std::string>> metadata_before(std::string_view prefix,
                                                                     std::optional<std::string_view> before,
                                                                     std::size_t limit) const = 0;
  Result<std::map<std::string, std::string>> metadata_under(std::string_view prefix) const {
    return metadata_from(prefix, "", SIZE_MAX);
  }
  virtual Result<std::vector<Message>> mailbox(std::string_view run_id) const = 0;
  // The runs whose mailbox is not empty, by id. Only a shared store finds them without reading every run.
  virtual Result<std::vector<std::string>> runs_with_mail() const = 0;

  // Fails if the store's folder has been deleted, moved or replaced since it was opened. So does every
  // commit.
  virtual Result<void> check_in_place() const { return {}; }

  // Null unless other processes may be using the store too. Without it, a ClusterWrite does nothing.
  virtual Membership* membership() const { return nullptr; }

  // These two can take long, so they belong on a thread of their own, one at a time. Commits and reads go on
  // meanwhile.
  //
  // Returns once the content of every run that was purged before the call, by any process, is gone from the
  // store's files. It works in bounded commits, and its cost follows what was purged. See erasure.hpp.
  virtual Result<void> reclaim() const = 0;
  // Copies the store, with every commit before the call, to an absent or empty folder. Returns its bytes.
  virtual Result<std::uint64_t> back_up(const std::string& directory, Timestamp now) const = 0;
};

}  // namespace perdure
