#include "operators/process/spawn.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <tuple>

#include "operators/process/descent.hpp"
#include "operators/process/session.hpp"

namespace perdure {
namespace {

// If our own standard streams are closed, a pipe can get the number that a child's stream is about to take.
Descriptor above_standard_streams(int number) {
  Descriptor descriptor(number);
  if (number > STDERR_FILENO) return descriptor;
  return Descriptor(fcntl(number, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
}

// All that the child needs, made beforehand: until exec it shares our memory, and may only make system calls.
// posix_spawn works in the same way, but cannot lower a limit before the program runs.
struct SpawnPlan {
  const char* folder;
  const char* program;
  char* const* argv;
  char* const* env;
  std::array<int, 3> streams;
  const rlimit* rank;  // Null to keep ours.
  int report;          // Takes the errno if the program cannot be started.
};

[[noreturn]] void report_errno_and_exit(int report) {
  const int error = errno;
  std::ignore = write(report, &error, sizeof error);
  _exit(127);
}

bool set_standard_stream(int target, int source) {
  if (source == target) return fcntl(target, F_SETFD, 0) == 0;
  if (source >= 0) return dup2(source, target) == target;
  close(target);
  return open("/dev/null", O_RDWR) == target;
}

[[noreturn, gnu::noinline]] void become_program(const SpawnPlan& plan) {
  // The kernel's form of SIG_DFL. sigaction refuses two signals, which we may have been started ignoring.
  const std::array<unsigned long, 4> by_default{};
  for (int number = 1; number < NSIG; ++number)
    syscall(SYS_rt_sigaction, number, by_default.data(), nullptr, NSIG / 8);
  bool is_ready = setsid() >= 0 && (plan.rank == nullptr || setrlimit(RLIMIT_LOCKS, plan.rank) == 0);
  int next = 0;
  for (const int source : plan.streams) is_ready = is_ready && set_standard_stream(next++, source);
  if (!is_ready || (plan.report != next && dup3(plan.report, next, O_CLOEXEC) != next))
    report_errno_and_exit(plan.report);
  closefrom(next + 1);
  sigset_t none;
  sigemptyset(&none);
  pthread_sigmask(SIG_SETMASK, &none, nullptr);
  if (chdir(plan.folder) == 0) execve(plan.program, plan.argv, plan.env);
  report_errno_and_exit(next);
}

// Neither this nor become_program is inlined, so that the child overwrites no variable that we still need.
[[gnu::noinline]] pid_t start_program(const SpawnPlan& plan) {
  const pid_t child = vfork();
  if (child == 0) become_program(plan);
  return child;
}

}  // namespace

std::vector<char*> c_strings_of(const std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (const std::string& text : texts) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

Result<Pipe, Errno> open_pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return Errno{errno};
  Pipe pipe{above_standard_streams(ends[0]), above_standard_streams(ends[1])};
  if (!pipe.read_end || !pipe.write_end) return Errno{EMFILE};
  return pipe;
}

Result<pid_t, Errno> spawn_session(const Command& command, const std::array<int, 3>& standard_streams) {
  PERDURE_ASSIGN(Pipe report, open_pipe());
  const std::vector<char*> argv = c_strings_of(command.argv);
  const std::vector<char*> env = c_strings_of(command.env);
  const rlimit rank{rank_for_children(), rank_for_children()};
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);  // No handler of ours may run in the child.
  const pid_t leader =
      start_program({command.folder.c_str(), command.program.c_str(), argv.data(), env.data(),
                     standard_streams, command.is_confined ? &rank : nullptr, report.write_end.number()});
  int error = errno;
  report.write_end.close();
  const bool has_failed = leader < 0 || read(report.read_end.number(), &error, sizeof error) > 0;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (!has_failed) return leader;
  if (leader > 0) reap_child(leader);
  return Errno{error};
}

}  // namespace perdure
