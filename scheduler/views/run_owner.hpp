#pragma once

// Which process drives a run, or will. A run is *active* if there is one.

#include <string>
#include <vector>

#include "journal/store.hpp"
#include "scheduler/runtime/runtime.hpp"

namespace perdure {

// Of a run that this process does not drive. Nobody, unless the store is shared.
struct RunOwner {
  std::string name;  // Of another process that has the run.
  bool has_daemon = false;
  SharedUse limits;

  bool drives(const RunSummary& run) const;
};

// Whether a process would have anything to do for it.
bool has_work(const RunSummary& run);
bool is_driven_here(const Runtime& runtime, std::string_view run_id);

// Asks a shared store, so it belongs on a side thread. After an error it only answers less exactly: the end
// of the lease is noticed elsewhere.
class OwnerReader {
 public:
  explicit OwnerReader(const Store& store);

  // Whether another process drives the run, or a daemon will.
  bool is_driven_elsewhere(const RunSummary& run) const;
  // Without `limits`.
  RunOwner owner_of(std::string_view run_id) const;
  SharedUse limits(ByName<std::size_t> pool_sizes) const;

 private:
  const Membership* membership_;
  std::vector<Member> members_;
  bool has_daemon_ = false;
};

}  // namespace perdure
