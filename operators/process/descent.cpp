#include "operators/process/descent.hpp"

#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <fstream>
#include <map>
#include <mutex>
#include <optional>
#include <sstream>
#include <string_view>
#include <utility>

#include "engine/base/check.hpp"
#include "operators/descriptor.hpp"

namespace perdure {
namespace {

static_assert(RLIM_INFINITY == kTopRank);
constexpr ProcessRank kFirstChildRank = 2'000'000'000;  // A 32-bit program can hand it on.
constexpr ProcessRank kMostNestedEngines = 1000;
constexpr int kPeerPidfd = 77;  // SO_PEERPIDFD, of Linux 6.5.

struct ConfinedSessions {
  std::mutex mutex;
  std::map<pid_t, std::string> run_by_leader;
};

// Never destroyed, as a program's static Store may still be serving at exit.
ConfinedSessions& confined_sessions() {
  static auto* const sessions = new ConfinedSessions;
  return *sessions;
}

// prlimit refuses a process of another user or group, and /proc may be mounted to hide one of our own.
std::optional<ProcessRank> rank_of_process(pid_t process) {
  if (rlimit limit{}; prlimit(process, RLIMIT_LOCKS, nullptr, &limit) == 0) return limit.rlim_max;
  constexpr std::string_view kLabel = "Max file locks";
  std::ifstream limits(fmt::format("/proc/{}/limits", process));
  for (std::string line; std::getline(limits, line);) {
    if (!line.starts_with(kLabel)) continue;
    std::string soft;
    std::string hard;
    std::istringstream(line.substr(kLabel.size())) >> soft >> hard;
    ProcessRank rank = 0;
    std::from_chars(hard.data(), hard.data() + hard.size(), rank);
    return hard == "unlimited" ? kTopRank : rank;
  }
  return std::nullopt;
}

// A process can connect, hand the connection on and exit, and its id may then be another's. An older kernel
// cannot tell.
bool peer_still_has_its_id(int socket) {
  int number = -1;
  socklen_t size = sizeof number;
  if (getsockopt(socket, SOL_SOCKET, kPeerPidfd, &number, &size) != 0) return errno == ENOPROTOOPT;
  const Descriptor process(number);
  return syscall(SYS_pidfd_send_signal, process.number(), 0, nullptr, 0) == 0 || errno != ESRCH;
}

}  // namespace

ProcessRank own_rank() { return rank_of_process(0).value_or(0); }

ProcessRank rank_for_children() { return std::clamp<ProcessRank>(own_rank(), 1, kFirstChildRank + 1) - 1; }

bool descends_from_task() {
  const ProcessRank rank = own_rank();
  return rank <= kFirstChildRank && rank > kFirstChildRank - kMostNestedEngines;
}

Descent descent_of_peer(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  PERDURE_CHECK(getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0);
  if (peer.pid == 0) return {};  // It is outside our container, where no child of ours can be.
  const bool is_above_us = peer.uid == 0 && geteuid() != 0;
  Descent descent{rank_of_process(peer.pid).value_or(is_above_us ? kTopRank : 0), {}};
  ConfinedSessions& sessions = confined_sessions();
  const std::scoped_lock lock(sessions.mutex);
  if (const auto found = sessions.run_by_leader.find(getsid(peer.pid)); found != sessions.run_by_leader.end())
    descent = {std::min(descent.rank, rank_for_children()), found->second};
  return peer_still_has_its_id(socket) ? descent : Descent{0, {}};
}

ConfinedSession::ConfinedSession(pid_t leader, std::string may_answer_run) : leader_(leader) {
  ConfinedSessions& sessions = confined_sessions();
  const std::scoped_lock lock(sessions.mutex);
  sessions.run_by_leader[leader] = std::move(may_answer_run);
}

ConfinedSession::~ConfinedSession() {
  ConfinedSessions& sessions = confined_sessions();
  const std::scoped_lock lock(sessions.mutex);
  sessions.run_by_leader.erase(leader_);
}

void hide_from_other_processes() { PERDURE_CHECK(prctl(PR_SET_DUMPABLE, 0L, 0L, 0L, 0L) == 0); }

}  // namespace perdure
