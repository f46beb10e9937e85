#pragma once

#include <compare>
#include <string>
#include <string_view>

namespace perdure {

// What ledgers and keys know a tool as. Two MCP servers may each have a tool of one name, and the name that a
// model is offered depends on the agent's other tools. So such a tool goes by its server and the server's
// name for it.
class ToolId {
 public:
  ToolId() = default;
  // `server` is empty for any other tool.
  ToolId(std::string_view server, std::string_view name) : text_(server), server_size_(server.size()) {
    text_.append(server.empty() ? "" : "/").append(name);
  }

  std::string_view server() const { return std::string_view(text_).substr(0, server_size_); }
  std::string_view name() const {
    return std::string_view(text_).substr(server_size_ == 0 ? 0 : server_size_ + 1);
  }
  // Its entry under `tools` in a DAG file.
  std::string_view defined_as() const { return server_size_ == 0 ? name() : server(); }
  // "SERVER/NAME" or "NAME", as it is stored and shown.
  const std::string& text() const { return text_; }

  bool operator==(const ToolId& other) const { return text_ == other.text_; }
  std::strong_ordering operator<=>(const ToolId& other) const { return text_ <=> other.text_; }

 private:
  std::string text_;
  std::size_t server_size_ = 0;
};

}  // namespace perdure
