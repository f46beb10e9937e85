#pragma once

#include "engine/calls/tool_call.hpp"
#include "journal/store.hpp"
#include "operators/environment.hpp"

namespace perdure {

// Carries out a call that has a FileSource. It waits for the disk or the store, so it belongs beside the
// loop.
ToolReply read_attachment_source(const Store& store, const ToolCall& call,
                                 const Environment::Variables& variables);

}  // namespace perdure
