#pragma once

// Tells the processes that descend from a task, tool or MCP server from those that a person started.
//
// Parents, sessions and variables cannot: a process sheds them all by detaching. So each child starts with a
// lower hard limit on file locks than the engine has, here called its rank. Linux has not enforced that limit
// since 2.4, hands it on through fork and exec, and lets only root raise it. It needs no list of process ids,
// so it also holds for the children of an engine that has since been restarted. Ranks are compared, and not
// matched, because a process may lower its own, and because a task may run an engine of its own.

#include <sys/types.h>

#include <cstdint>
#include <string>

namespace perdure {

using ProcessRank = std::uint64_t;
inline constexpr ProcessRank kTopRank = UINT64_MAX;

ProcessRank own_rank();
// Below this process's own, unless that is 0.
ProcessRank rank_for_children();
// Whether this process has a rank that an engine gave it, and not a limit that an administrator set.
bool descends_from_task();

struct Descent {
  ProcessRank rank = kTopRank;
  std::string may_answer_run;  // The run that a confined notification command was started for.
};

// Of the process that connected to this Unix socket. One that cannot be looked at has the lowest rank.
Descent descent_of_peer(int socket);

// Makes a running child's session known to descent_of_peer. Its members then keep their rank through `sudo`,
// which may reset limits.
class ConfinedSession {
 public:
  ConfinedSession(pid_t leader, std::string may_answer_run);
  ConfinedSession(const ConfinedSession&) = delete;
  ConfinedSession& operator=(const ConfinedSession&) = delete;
  ~ConfinedSession();

 private:
  pid_t leader_;
};

// Closes this process's environment, memory and descriptors to all but root. It then leaves no core dump.
void hide_from_other_processes();

}  // namespace perdure
