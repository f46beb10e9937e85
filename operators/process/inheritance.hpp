#pragma once

// Which of the engine's variables a child process gets, beside those that its call sets.

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace perdure {

enum class ChildKind : std::uint8_t {
  kTool,  // Or an MCP server. A model steers it, so it gets a short list of ordinary variables.
  kTask,  // All but the engine's own credentials.
  // All, since it may have to reach the store to answer. It alone is not confined (see descent.hpp).
  kNotification,
  // Of a run that a confined process started, which must gain nothing by that. It inherits as a task does,
  // and may answer that run's interrupts.
  kConfinedNotification,
};

struct Inheritance {
  ChildKind kind = ChildKind::kTool;
  std::span<const std::string> store_credentials;  // The variables with which the engine reaches its store.

  bool includes(std::string_view name) const;
};

// The variables of this process from which libpq takes credentials. It never sees those of an env file.
std::vector<std::string> postgres_credential_variables();

}  // namespace perdure
