#include "operators/process/watchdog.hpp"

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <cerrno>
#include <csignal>
#include <tuple>

#include "operators/process/session.hpp"

namespace perdure {
namespace {

// Reads "? INODES" before a child starts, "+ ID" when it has, and "- ID" when it is gone.
constexpr const char* kWatchdogScript = R"sh(
trap '' HUP INT QUIT TERM
while read -r verb value; do
  case $verb in
    '?') pipes=$value ;;
    +) sessions="$sessions $value" pipes= ;;
    -) rest=; for s in $sessions; do [ "$s" = "$value" ] || rest="$rest $s"; done; sessions=$rest ;;
  esac
done
for pipe in $pipes; do
  sessions="$sessions $(ls -ldq /proc/[0-9]*/fd/[012] | while read -r line; do
    case $line in *" pipe:[$pipe]") line=${line#*/proc/}; echo "${line%%/*}" ;; esac
  done | tr '\n' ' ')"
done
[ -n "$sessions" ] || exit 0
for s in $sessions; do kill -s KILL -- "-$s"; done
for file in /proc/[0-9]*/stat; do
  last=; while read -r line; do last=$line; done < "$file"
  set -- ${last##*) }
  [ $# -gt 4 ] || continue
  case " $sessions " in *" $4 "*) kill -s KILL -- "-$3" ;; esac
done
)sh";

}  // namespace

Watchdog::~Watchdog() {
  if (shell_ == 0) return;
  shutdown(socket_.number(), SHUT_RDWR);  // A fork of the host program may hold a copy.
  kill(shell_, SIGCONT);
  reap_child(shell_);
}

Result<void, Errno> Watchdog::announce(const std::array<int, 3>& pipes) {
  std::string line = "?";
  for (const int pipe : pipes) {
    struct stat status{};
    if (fstat(pipe, &status) != 0) return Errno{errno};
    line += fmt::format(" {}", status.st_ino);
  }
  return tell(line + "\n");
}

void Watchdog::withdraw() { std::ignore = tell("?\n"); }

// If no watchdog can be started for these two, the next one is told of all sessions.
void Watchdog::guard(pid_t session) {
  sessions_.insert(session);
  std::ignore = tell(fmt::format("+ {}\n", session));
}

void Watchdog::release(pid_t session) {
  sessions_.erase(session);
  std::ignore = tell(fmt::format("- {}\n", session));
}

Result<void, Errno> Watchdog::tell(std::string_view line) {
  if (shell_ != 0 && send_all(line)) return {};
  PERDURE_TRY(restart());
  std::string known;
  for (const pid_t session : sessions_) known += fmt::format("+ {}\n", session);
  if (!send_all(known.append(line))) return Errno{EPIPE};
  return {};
}

bool Watchdog::send_all(std::string_view text) {
  while (!text.empty()) {
    const ssize_t sent = send(socket_.number(), text.data(), text.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return false;
    if (sent > 0) text.remove_prefix(static_cast<std::size_t>(sent));
  }
  return true;
}

Result<void, Errno> Watchdog::restart() {
  if (shell_ != 0) {
    kill(shell_, SIGKILL);  // Before its socket closes, which would set it off.
    reap_child(std::exchange(shell_, 0));
  }
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return Errno{errno};
  const Descriptor theirs(ends[0]);
  socket_ = Descriptor(ends[1]);
  const timeval patience{.tv_sec = 5};  // A watchdog that has stopped reading must not hang the loop.
  setsockopt(socket_.number(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
  const Command shell{.folder = "/",
                      .program = "/bin/sh",
                      .argv = {"sh", "-c", kWatchdogScript, "perdure-watchdog"},
                      .env = {"PATH=/usr/bin:/bin"}};
  PERDURE_ASSIGN(shell_, spawn_session(shell, {theirs.number(), -1, -1}));
  return {};
}

}  // namespace perdure
