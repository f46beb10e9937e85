#pragma once

// A parent and its child are two runs, perhaps in two processes, and no commit holds records of both. So
// neither commands the other. Each only records where it stands, and the scheduler compares the two whenever
// either has moved: it brings the child in line with the parent's wait, and then reports the child to the
// parent. Both steps may be done any number of times. The number of the wait keeps a stale report from a
// later wait.
//
//   The parent's latest wait for the child   The child
//   is open, and the child does not exist    is started
//   is open, and its task has been cleared   is cleared
//   is open, and the child has failed        is retried, if a person retried the task or every failure in the
//                                            child can be retried; otherwise it is reported as it is
//   is ending, or was withdrawn              is cancelled, once
//   is the undo task's                       is stopped and undone

#include <optional>
#include <string>

#include "engine/state/decision.hpp"

namespace perdure {

// A parent's latest wait for one child.
struct ChildRequest {
  ChildWait child;
  ParentLink link;
  enum class Wish : std::uint8_t { kRun, kStop, kNone } wish = Wish::kNone;
  bool has_time_for_checks = false;  // If it is to stop.
  // What a new child takes from its parent. With the nonce, a child that a restore has lost is made again
  // with the same idempotency keys.
  std::string nonce;
  std::string date;
  Timestamp scheduled_at;
  std::string parent_file;
  std::optional<ForkOrigin> fork;  // The child of a fork is one.
};
// Nothing, if the run has never waited for that child.
std::optional<ChildRequest> request_for_child(const Run& parent, const std::string& child_id);

struct ChildReport {
  enum class Kind : std::uint8_t {
    kInProgress,
    kIdle,
    kStopped,  // As in WaitPhase.
    kSucceeded,
    kFailed,
    kInDoubt,  // It has failed with an unknown outcome that no answer will take further.
    kNotStarted,
    kRefused,  // It cannot be brought in line with the wait, and is to be cancelled.
  };
  std::string child;
  std::uint32_t wait = 0;
  Kind kind = Kind::kInProgress;
  std::string reason;  // Of kIdle and kStopped.
  Json output;
  Failure failure;
  std::optional<Usage> usage;
};
ChildReport::Kind report_kind_of(const Run& child);
ChildReport report_of(const Run& child);
// For a child that is to be undone, and was never started.
ChildReport report_of_nothing_to_undo(const ChildRequest& request);

enum class ChildAction : std::uint8_t { kNone, kJoin, kRetry, kClear, kStop, kUndo };
// Refuses a run that has the child's id, but is not what the request is for.
Result<ChildAction> action_for(const Run& child, const ChildRequest& request);
// Refuses a child that would be too deep, or the same as a run above it.
Result<void> check_ancestors(const ParentLink& link, const std::string& dag, const JsonObject& params);
// Cancels the child, or if it has failed, makes sure that no answer sets it going again.
void leave_parent(Decision& decision, const ParentLeft& left);

// Whether take_report() would record anything.
bool is_news(const Run& parent, const ChildReport& report);
// The waiting task's steps must be loaded.
void take_report(Decision& decision, const ChildReport& report);

}  // namespace perdure
