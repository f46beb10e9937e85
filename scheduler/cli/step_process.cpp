#include "scheduler/cli/step_process.hpp"

#include <fmt/core.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <system_error>

#include "engine/base/text.hpp"
#include "operators/process/exit_report.hpp"
#include "operators/process/spawn.hpp"

namespace perdure {
namespace {

std::atomic<pid_t> step_child = 0;
std::atomic<int> signal_passed_on = 0;

void pass_signal_on(int signal) {
  signal_passed_on = signal;
  if (const pid_t child = step_child; child > 0) ::kill(child, signal);
}

// A file, since a command need not read what it is given. It is read from its start.
Result<Descriptor, Errno> file_holding(const std::string& text) {
  Descriptor file(memfd_create("stdin", MFD_CLOEXEC));
  if (!file || ::pwrite(file.number(), text.data(), text.size(), 0) != std::ssize(text)) return Errno{errno};
  return file;
}

Result<pid_t, Errno> start_step_child(const std::vector<std::string>& command,
                                      const std::optional<std::string>& input, const Descriptor& output) {
  Descriptor file;
  if (input) {
    PERDURE_ASSIGN(file, file_holding(*input));
  }
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (file) posix_spawn_file_actions_adddup2(&actions, file.number(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output.number(), STDOUT_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t ignored_here;
  sigemptyset(&ignored_here);
  for (const int signal : {SIGPIPE, SIGXFSZ}) sigaddset(&ignored_here, signal);
  posix_spawnattr_setsigdefault(&attributes, &ignored_here);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
  pid_t child = 0;
  const int error = posix_spawnp(&child, command.front().c_str(), &actions, &attributes,
                                 c_strings_of(command).data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (error != 0) return Errno{error};
  return child;
}

// Past the limit it reads on and keeps nothing more, so that the command can finish.
std::string read_step_output(const Descriptor& pipe) {
  std::string output;
  std::array<char, 65'536> buffer{};
  for (ssize_t count = 0;
       (count = ::read(pipe.number(), buffer.data(), buffer.size())) > 0 && signal_passed_on == 0;) {
    if (output.size() <= Limits::kPayloadBytes) output.append(buffer.data(), static_cast<std::size_t>(count));
  }
  return output;
}

}  // namespace

StepProcessEnd run_step_process(const std::vector<std::string>& command,
                                const std::optional<std::string>& input) {
  const std::string name = abbreviate(command.front(), Limits::kNameBytes);
  if (signal_passed_on != 0)
    return {{Delivery::kNotSent, {}, {.message = fmt::format("\"{}\" was stopped", name)}},
            128 + signal_passed_on};
  struct sigaction pass_on{};
  pass_on.sa_handler = pass_signal_on;
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) ::sigaction(signal, &pass_on, nullptr);
  auto pipe = open_pipe();
  const auto child = pipe ? start_step_child(command, input, pipe->write_end) : pipe.error();
  if (!child) {
    const int problem = child.error().number;
    const std::string why =
        fmt::format("cannot run \"{}\": {}", name, std::generic_category().message(problem));
    return {{Delivery::kNotSent, {}, {.message = why}}, problem == ENOENT ? 127 : 126};
  }
  step_child = *child;
  if (signal_passed_on != 0) pass_signal_on(signal_passed_on);
  pipe->write_end = {};
  std::string output = read_step_output(pipe->read_end);
  pipe->read_end = {};
  int status = 0;
  pid_t reaped = 0;
  while ((reaped = ::waitpid(*child, &status, 0)) < 0 && errno == EINTR) {
  }
  step_child = 0;
  StepProcessEnd end{judge_exit(reaped < 0 ? std::nullopt : std::optional(status)),
                     WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status)};
  if (signal_passed_on != 0) {
    end = {{Delivery::kUnknown, {}, {.message = "was stopped before it ended"}}, 128 + signal_passed_on};
  }
  end.reply.output = std::move(output);
  end.reply.failure.message = fmt::format("\"{}\" {}", name, end.reply.failure.message);
  return end;
}

}  // namespace perdure
