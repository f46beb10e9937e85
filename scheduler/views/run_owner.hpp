#pragma once

// Which process drives a run, or will. A run is *active* if there is one.

#include <string>
#include <vector>

#include "journal/store.hpp"
#include "scheduler/runtime/runtime.hpp"

namespace perdure {

// Of a run that this process does not drive.
struct RunOwner {
  std::string name;           // Of another process that has the run.
  bool has_daemon = false;    // Among the members of a shared store.
  bool is_in_daemon = false;  // This process is one, and so wakes the runs that need no owner.
  SharedUse limits;

  bool drives(const RunSummary& run) const;
};

bool is_driven_here(const Runtime& runtime, std::string_view run_id);

// Asks a shared store, so it belongs on a side thread. After an error it only answers less exactly: the end
// of the lease is noticed elsewhere.
class OwnerReader {
 public:
  OwnerReader(const Store& store, bool is_in_daemon);

  // Whether another process drives the run, or a daemon will.
  bool is_driven_elsewhere(const RunSummary& run) const;
  // Without `limits`.
  RunOwner owner_of(std::string_view run_id) const;
  SharedUse limits(ByName<std::size_t> pool_sizes) const;

 private:
  const Membership* membership_;
  bool is_in_daemon_;
  std::vector<Member> members_;
  bool has_daemon_ = false;
};

}  // namespace perdure
