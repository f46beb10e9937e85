#include "operators/process/session.hpp"

#include <dirent.h>
#include <poll.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <cerrno>
#include <charconv>
#include <csignal>
#include <string_view>
#include <vector>

namespace perdure {
namespace {

std::vector<pid_t> members_of_session(pid_t session) {
  std::vector<pid_t> members;
  DIR* all = opendir("/proc");
  if (all == nullptr) return {session};
  while (const dirent* entry = readdir(all)) {
    const std::string_view name = entry->d_name;
    pid_t process = 0;
    std::from_chars(name.data(), name.data() + name.size(), process);
    if (process > 0 && getsid(process) == session) members.push_back(process);
  }
  closedir(all);
  return members;
}

bool process_has_ended(const Descriptor& process) {
  pollfd ended{.fd = process.number(), .events = POLLIN};
  return poll(&ended, 1, 0) > 0;
}

}  // namespace

Descriptor open_process(pid_t process) {
  return Descriptor(static_cast<int>(syscall(SYS_pidfd_open, process, 0)));
}

Descriptor signal_session(pid_t session, int signal) {
  kill(-session, signal);  // Atomic, so no fork in the leader's group escapes it.
  Descriptor survivor;
  for (const pid_t member : members_of_session(session)) {
    if (kill(member, getpgid(member) == session ? 0 : signal) != 0 || survivor) continue;
    if (Descriptor process = open_process(member); process && !process_has_ended(process)) {
      survivor = std::move(process);
    }
  }
  return survivor;
}

void reap_child(pid_t child) {
  while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
  }
}

}  // namespace perdure
