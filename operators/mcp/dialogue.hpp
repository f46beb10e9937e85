#pragma once

// What to ask a server and what to make of its results, with no input or output.

#include <functional>
#include <memory>
#include <variant>

#include "operators/mcp/rpc.hpp"

namespace perdure {

struct McpQuestion {
  std::string_view method;
  JsonObject params;
  std::vector<std::string> headers;
  Duration delay{};
};

// A reply's failure does not name the server.
using McpMove = std::variant<McpQuestion, ToolReply>;

class McpDialogue {
 public:
  struct Setting {
    std::function<std::string(std::string text)> mask;
    std::function<void(std::string_view text)> log;
    bool mirrors_arguments = false;  // In headers, as stateless HTTP demands.
  };

  virtual ~McpDialogue() = default;
  virtual McpMove begin() = 0;
  // The result is a map.
  virtual McpMove take(Json result) = 0;
};

// tools/list, page by page.
std::unique_ptr<McpDialogue> make_mcp_listing(McpDialogue::Setting setting);
// tools/call, with the further rounds that a stateless server may ask for. The call outlives it.
std::unique_ptr<McpDialogue> make_mcp_calling(const ToolCall& call, McpDialogue::Setting setting);

inline ToolReply reply_of_mcp_fault(const McpFault& fault) { return {fault.delivery, {}, fault.failure}; }

}  // namespace perdure
