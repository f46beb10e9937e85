#pragma once

// A call's processes are those of the session that its command leads. That is its process group, and the
// groups that programs such as `timeout` split off from it.

#include <sys/types.h>

#include "operators/descriptor.hpp"

namespace perdure {

// A descriptor that becomes readable when the process has ended. None on failure, with errno set.
Descriptor open_process(pid_t process);

// Sends the signal, unless it is 0, once to each process of the session. Returns one of them to wait for, or
// none if all have ended or are not ours to signal. Reads the system's whole list of processes.
Descriptor signal_session(pid_t session, int signal);

// Waits for a child that has been killed or told to end, so that it leaves no zombie.
void reap_child(pid_t child);

}  // namespace perdure
