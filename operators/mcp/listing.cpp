#include <fmt/core.h>

#include <set>

#include "engine/base/digest.hpp"
#include "engine/base/text.hpp"
#include "operators/mcp/dialogue.hpp"
#include "operators/mcp/headers.hpp"

namespace perdure {
namespace {

ToolReply unusable_mcp_list(std::string why) {
  return reply_of_mcp_fault(mcp_fault(Delivery::kErrored, std::move(why), FailureClass::kPermanent));
}

class McpListing final : public McpDialogue {
 public:
  explicit McpListing(Setting setting) : setting_(std::move(setting)) {}

  McpMove begin() override { return McpQuestion{"tools/list"}; }

  McpMove take(Json result) override {
    const Json* tools = json_member(result, "tools");
    if (tools == nullptr || !tools->is_array())
      return unusable_mcp_list(
          "its reply to tools/list has no list of tools; check that it is an MCP server");
    for (const Json& tool : tools->get_array()) {
      add(tool);
      if (++count_ > Limits::kToolsPerServer || list_.size() >= Limits::kPayloadBytes) {
        return unusable_mcp_list(
            fmt::format("it lists more than the limit of {} tools or {} MiB; have it offer fewer",
                        Limits::kToolsPerServer, Limits::kPayloadBytes / Limits::kMiB));
      }
    }
    const Json* cursor = json_member(result, "nextCursor");
    if (cursor == nullptr || cursor->is_null())
      return ToolReply{Delivery::kSucceeded, setting_.mask("[" + list_ + "]")};
    if (!cursors_.insert(sha256({to_json(*cursor)})).second || cursors_.size() > Limits::kToolsPerServer)
      return unusable_mcp_list("the pages of its list of tools never end; report that to its makers");
    return McpQuestion{"tools/list", {{"cursor", *cursor}}};
  }

 private:
  void add(const Json& tool) {
    if (setting_.mirrors_arguments) {
      if (const auto headers = mcp_argument_headers(tool, Json()); !headers) {
        setting_.log(fmt::format("the tool \"{}\" is left out: {}\n",
                                 abbreviate(setting_.mask(std::string(json_text(tool, "name"))), 200),
                                 headers.error()));
        return;
      }
    }
    if (!list_.empty()) list_ += ',';
    append_json(list_, tool);
  }

  Setting setting_;
  std::string list_;  // JSON, without its brackets.
  std::size_t count_ = 0;
  std::set<Digest> cursors_;
};

}  // namespace

std::unique_ptr<McpDialogue> make_mcp_listing(McpDialogue::Setting setting) {
  return std::make_unique<McpListing>(std::move(setting));
}

}  // namespace perdure
