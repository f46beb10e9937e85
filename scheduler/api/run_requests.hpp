#pragma once

#include "scheduler/api/status_replies.hpp"
#include "scheduler/commands/command_router.hpp"
#include "scheduler/commands/dry_runs.hpp"

namespace perdure {

// What a handler does with the command that it has parsed.
class RunRequests {
 public:
  RunRequests(CommandRouter& commands, DryRuns& dry_runs, StatusReplies& statuses)
      : commands_(commands), dry_runs_(dry_runs), statuses_(statuses) {}

  // Has it carried out, and replies with the run's status.
  void carry_out(RunCommand command, StatusRequest status) const;
  // Replies with what it would do.
  void forecast(RunCommand command, const Reply& reply) const;

 private:
  CommandRouter& commands_;
  DryRuns& dry_runs_;
  StatusReplies& statuses_;
};

}  // namespace perdure
