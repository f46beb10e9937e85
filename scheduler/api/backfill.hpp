#pragma once

#include <memory>

#include "scheduler/api/change_log.hpp"
#include "scheduler/api/exchange.hpp"
#include "scheduler/commands/command_router.hpp"

namespace perdure {

// Gives each tick of a period its command: a start if it has no run, and on request a clear if it has one. A
// backfill that is cut short can be asked for again, since it skips the ticks that have a run.
class Backfills {
 public:
  struct Order;

  Backfills(Runtime& runtime, const HostMode& mode, RequestReads& reads, const DagFiles& files,
            CommandRouter& commands, Executor& executor, ChangeLog& changes)
      : runtime_(runtime),
        mode_(mode),
        reads_(reads),
        files_(files),
        commands_(commands),
        executor_(executor),
        changes_(changes) {}

  Result<void> begin(const std::shared_ptr<Order>& order, const std::string& dag_id);

 private:
  Result<void> find_ticks(const std::shared_ptr<Order>& order);
  Result<void> admit(const Order& order, std::size_t unfinished);
  void take_next_tick(const std::shared_ptr<Order>& order);

  Runtime& runtime_;
  const HostMode& mode_;
  RequestReads& reads_;
  const DagFiles& files_;
  CommandRouter& commands_;
  Executor& executor_;
  ChangeLog& changes_;
};

}  // namespace perdure
