#pragma once

// The ledger does not know of every send of a plain task that may have acted. A POST can have been sent as a
// read, which was the default in format 1, and that format took any failure for proof. The journal still
// shows them.

#include <optional>
#include <string>

#include "engine/state/run.hpp"

namespace perdure {

// Why a person must approve the task's call before it is sent again, if there is such a send.
std::optional<std::string> doubt_about_earlier_send(const Task& task, const CallWork& work);

}  // namespace perdure
