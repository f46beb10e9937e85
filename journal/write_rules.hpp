#pragma once

#include "journal/store.hpp"

namespace perdure {

// What the rules need to know of a stored run.
struct RunPosition {
  ChainHead head;
  std::string dag;
  Timestamp created_at;
  bool purged = false;
};

// A store's side of one commit. Lookups see the commit's earlier changes. The changes are only ever called
// for writes that the rules accepted, after the lookup of their run or metadata key.
class WriteTarget {
 public:
  virtual ~WriteTarget() = default;

  // Null if there is no such run. Valid until the next call.
  virtual Result<const RunPosition*> position(const std::string& run_id) = 0;
  virtual Result<std::optional<std::string>> metadata_value(const std::string& name) = 0;

  virtual Result<void> change(const Append& append) = 0;
  virtual Result<void> change(const SetMetadata& set) = 0;
  virtual Result<void> change(const PostMessage& post) = 0;
  virtual Result<void> change(const TakeMessages& take) = 0;
  virtual void take_cluster_write(const ClusterWrite& /*write*/) {}
};

// Decides, for every kind of store, which writes are accepted, and hands those to the target in order.
Result<std::vector<WriteOutcome>> apply_writes(WriteTarget& target, std::span<const Write> writes);

}  // namespace perdure
