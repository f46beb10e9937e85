#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engine/base/result.hpp"
#include "operators/asio_loop.hpp"
#include "operators/environment.hpp"
#include "operators/operators.hpp"

namespace perdure {

// Real processes, HTTP requests and model providers. Nothing is started until the first call that needs it.
// Raises this process's soft limit on descriptors, and stops ignoring SIGCHLD, which would discard exit
// codes. `store_credentials` names the variables with which the engine reaches its store.
//
// Destroy the result before the loop, on the loop's thread or while the loop is not running. That kills the
// calls under way without answering them.
Result<std::unique_ptr<Operators>> make_live_operators(AsioLoop& loop,
                                                       std::shared_ptr<Environment> environment,
                                                       std::vector<std::string> store_credentials = {});

// The same inside a program that embeds the library, whose limits and signals are left as they are.
std::unique_ptr<Operators> make_embedded_operators(AsioLoop& loop, std::shared_ptr<Environment> environment);

}  // namespace perdure
