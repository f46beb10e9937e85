#include <algorithm>
#include <csignal>

#include "operators/process/descent.hpp"
#include "scheduler/cli/session.hpp"

// Read by jemalloc, which would otherwise never unmap, and so run into a `ulimit` that the memory in use
// fits.
// NOLINTNEXTLINE(readability-identifier-naming): jemalloc looks for this name.
extern "C" [[gnu::visibility("default")]] const char* const malloc_conf = "retain:false";

namespace perdure {
namespace {

ExitCode run_program(const std::vector<std::string>& words) {
  Console console{.json = std::ranges::find(words, "--json") != words.end()};
  const auto invocation = parse_command_line(words);
  if (!invocation) return console.refuse(invocation.error());
  if (invocation->command == nullptr) {
    console.out.write(invocation->text);
    return ExitCode::kDone;
  }
  console.json = invocation->arguments.has("--json");
  const auto session = Session::open(console, invocation->arguments, invocation->command->changes_runs);
  if (!session) return console.refuse(session.error());
  const Result<ExitCode> code = invocation->command->run(**session, invocation->arguments);
  if (code && console.out.lost_output()) {
    console.note("error: the result could not be written to standard output");
    return ExitCode::kFailed;
  }
  return code ? *code : console.refuse(code.error());
}

}  // namespace
}  // namespace perdure

int main(int argc, char** argv) {
  perdure::hide_from_other_processes();  // Any command may hold secrets, and tools run as the same user.
  // A closed pipe, or a full disk under a size limit, is an error to handle and not a reason to die.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  return static_cast<int>(perdure::run_program({argv + 1, argv + argc}));
}
