#pragma once

#include <sys/types.h>

#include <array>

#include "engine/base/result.hpp"
#include "operators/descriptor.hpp"
#include "operators/process/command.hpp"

namespace perdure {

struct Errno {
  int number = 0;
};

struct Pipe {
  Descriptor read_end;
  Descriptor write_end;
};

// Pointers into the texts and then a null one, as exec takes them.
std::vector<char*> c_strings_of(const std::vector<std::string>& texts);

// Both ends are blocking, and closed on exec.
Result<Pipe, Errno> open_pipe();

// Starts the leader of a new session and process group, with default signal dispositions, no blocked signals
// and no descriptors but these three. In place of -1 it gets /dev/null.
Result<pid_t, Errno> spawn_session(const Command& command, const std::array<int, 3>& standard_streams);

}  // namespace perdure
