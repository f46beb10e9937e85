#include "operators/process/spawn.hpp"

#include <fcntl.h>
#include <spawn.h>

#include <cerrno>
#include <csignal>
#include <cstring>

namespace perdure {
namespace {

// If our own standard streams are closed, a pipe can get the number that a child's stream is about to take.
Descriptor above_standard_streams(int number) {
  Descriptor descriptor(number);
  if (number > STDERR_FILENO) return descriptor;
  return Descriptor(fcntl(number, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
}

int add_file_actions(posix_spawn_file_actions_t& actions, const Command& command,
                     const std::array<int, 3>& standard_streams) {
  int target = 0;
  for (const int source : standard_streams) {
    const int error = source < 0 ? posix_spawn_file_actions_addopen(&actions, target, "/dev/null", O_RDWR, 0)
                                 : posix_spawn_file_actions_adddup2(&actions, source, target);
    if (error != 0) return error;
    ++target;
  }
  const int error = posix_spawn_file_actions_addclosefrom_np(&actions, target);
  return error != 0 ? error : posix_spawn_file_actions_addchdir_np(&actions, command.folder.c_str());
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
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  std::memset(&signals, 0xFF, sizeof signals);  // sigfillset leaves out two, which the child would ignore.
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  int error = add_file_actions(actions, command, standard_streams);
  pid_t leader = 0;
  if (error == 0) {
    error = posix_spawn(&leader, command.program.c_str(), &actions, &attributes,
                        c_strings_of(command.argv).data(), c_strings_of(command.env).data());
  }
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (error != 0) return Errno{error};
  return leader;
}

}  // namespace perdure
