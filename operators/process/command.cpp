#include "operators/process/command.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <system_error>

#include "engine/base/text.hpp"
#include "operators/process/descent.hpp"
#include "operators/process/worker_variables.hpp"
#include "operators/secrets/fill.hpp"

namespace perdure {
namespace {

bool has_file_type(const std::string& path, unsigned type) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && (status.st_mode & S_IFMT) == type;
}

std::string path_from(const std::string& folder, std::string_view path) {
  while (path.starts_with("./") && !path.starts_with(".//")) path.remove_prefix(2);
  return (std::filesystem::path(folder) / path).string();
}

Result<std::string> find_program(const std::string& name, const std::string& folder, std::string_view path) {
  if (name.empty()) return Error{errors::kConfiguration, "its name is empty"};
  if (name.find('/') != std::string::npos) return path_from(folder, name);
  std::string not_executable;
  for (std::size_t from = 0; from <= path.size();) {
    const std::size_t end = std::min(path.find(':', from), path.size());
    std::string candidate = path_from(path_from(folder, path.substr(from, end - from)), name);
    from = end + 1;
    if (!has_file_type(candidate, S_IFREG)) continue;
    if (access(candidate.c_str(), X_OK) == 0) return candidate;
    not_executable = std::move(candidate);
  }
  if (!not_executable.empty()) return not_executable;
  std::string_view advice = "install it, or give its path";
  const std::string nearby = fmt::format("write ./{} to run the file of that name beside the DAG", name);
  if (has_file_type(path_from(folder, name), S_IFREG)) {
    advice = nearby;
  } else if (name.find(' ') != std::string::npos) {
    advice = "give each argument as an item of its own, or use `shell`";
  }
  return Error{errors::kConfiguration, fmt::format("it was not found on the PATH; {}", advice)};
}

// What the call sets on top of the engine's own variables.
Result<Environment::Variables> variables_set_by(const ToolCall& call, const ProcessTarget& target,
                                                const Environment::Variables& variables) {
  Environment::Variables own = {{"PERDURE_RUN_ID", call.run_id},
                                {"PERDURE_TASK_ID", call.task_id},
                                {"PERDURE_ATTEMPT", std::to_string(call.attempt)}};
  if (!call.idempotency_key.empty()) own["PERDURE_IDEMPOTENCY_KEY"] = call.idempotency_key;
  for (const NamedPieces& variable : target.env) {
    PERDURE_ASSIGN(own[variable.name], fill_secrets(variable.value, variables));
  }
  if (call.access) PERDURE_TRY(add_worker_variables(call, variables, own));
  return own;
}

Result<void> refuse_nul(const std::vector<std::string>& texts, std::string_view what) {
  if (std::ranges::none_of(texts,
                           [](const std::string& text) { return text.find('\0') != std::string::npos; })) {
    return {};
  }
  return Error{errors::kConfiguration,
               fmt::format("{} holds a NUL character; pass such data on stdin", what)};
}

std::string first_line_of(const std::string& path) {
  std::array<char, 256> start{};  // As much as the kernel reads.
  std::ifstream file(path, std::ios::binary);
  file.read(start.data(), start.size());
  const std::string_view text(start.data(), static_cast<std::size_t>(file.gcount()));
  return std::string(text.substr(0, text.find('\n')));
}

std::string explain_missing_file(const Command& command) {
  if (!has_file_type(command.folder, S_IFDIR)) {
    return fmt::format("the DAG's folder {} was not found; put it back, then retry", command.folder);
  }
  if (!has_file_type(command.program, S_IFREG)) {
    return fmt::format("{} was not found; relative paths start at the DAG file's folder", command.program);
  }
  const std::string line = first_line_of(command.program);
  if (!line.starts_with("#!")) return "its loader was not found; it may be built for another system";
  return fmt::format("the interpreter in its first line ({}) was not found; install it, or correct the line",
                     printable(line));
}

std::string explain_bad_format(const Command& command) {
  const std::string line = first_line_of(command.program);
  if (line.starts_with("\xEF\xBB\xBF#!"))
    return "a byte-order mark precedes its #! line; save it without one";
  if (line.starts_with("\177ELF")) return "it is not a program for this machine";
  return "it has no #! line; start a script with one, such as #!/bin/sh";
}

}  // namespace

Result<Command> prepare_command(const ToolCall& call, const ProcessTarget& target,
                                const Environment::Variables& variables, const Inheritance& inheritance) {
  if (own_rank() == 0) {
    return Error{
        errors::kConfiguration,
        "the hard limit on file locks is 0, and Perdure marks its children by a lower one; raise it"};
  }
  Command command{.folder = call.folder.empty()
                                ? std::filesystem::path(call.dag->source.path).parent_path().string()
                                : call.folder,
                  .is_confined = inheritance.kind != ChildKind::kNotification};
  if (inheritance.kind == ChildKind::kConfinedNotification) command.may_answer_run = call.run_id;
  for (const Pieces& argument : target.argv) {
    PERDURE_ASSIGN(command.argv.emplace_back(), fill_secrets(argument, variables));
  }
  PERDURE_ASSIGN(command.input, fill_secrets(target.input, variables));
  PERDURE_ASSIGN(auto own, variables_set_by(call, target, variables));
  own.emplace("PWD", command.folder);
  for (const auto& [name, value] : own) command.env.emplace_back(name).append("=").append(value);
  for (const auto& [name, value] : variables) {
    if (own.contains(name) || !inheritance.includes(name) || is_withheld(call, variables, name)) continue;
    command.env.emplace_back(name).append("=").append(value);
  }
  PERDURE_TRY(refuse_nul(command.argv, "an argument"));
  PERDURE_TRY(refuse_nul(command.env, "an environment variable"));

  const std::string_view path = variable_of(own.contains("PATH") ? own : variables, "PATH");
  PERDURE_ASSIGN(command.program,
                 find_program(command.argv.empty() ? "" : command.argv.front(), command.folder,
                              path.empty() ? "/usr/local/bin:/usr/bin:/bin" : path));
  // Checked before starting, as `#!/usr/bin/env sh` would start and then fail obscurely.
  if (has_file_type(command.program, S_IFREG)) {
    const std::string line = first_line_of(command.program);
    if (line.starts_with("#!") && line.ends_with('\r')) {
      return Error{errors::kConfiguration,
                   "its #! line ends in CRLF; save the script with Unix line endings"};
    }
  }
  return command;
}

Failure explain_refusal(const Command& command, int error) {
  const auto lasting = [](std::string why) { return permanent({errors::kConfiguration, std::move(why)}); };
  const std::string reason = std::generic_category().message(error);
  switch (error) {
    case ENOENT:
    case ENOTDIR: return lasting(explain_missing_file(command));
    case ENOEXEC: return lasting(explain_bad_format(command));
    case E2BIG:
      return lasting("its arguments or environment are too long for the system; pass large values on stdin");
    case EACCES:
      if (has_file_type(command.program, S_IFDIR)) return lasting(command.program + " is a folder");
      if (!has_file_type(command.program, S_IFREG) || access(command.program.c_str(), X_OK) == 0) break;
      return lasting(fmt::format("it is not executable; run chmod +x {}", command.program));
    case ENOSYS: return lasting("this system lacks pidfd_open; commands need Linux 5.4 or later");
    case EAGAIN:
    case EMFILE:
    case ENFILE:
    case ENOMEM:
    case EPIPE:
    case ETXTBSY: return {FailureClass::kTransient, errors::kCommandFailed, reason};
    default: break;
  }
  return lasting(fmt::format("{}: {}", command.program, reason));
}

}  // namespace perdure
