#include <fmt/core.h>

#include "engine/base/text.hpp"
#include "engine/calls/not_text.hpp"
#include "operators/mcp/content.hpp"
#include "operators/mcp/dialogue.hpp"
#include "operators/mcp/headers.hpp"

namespace perdure {
namespace {

constexpr unsigned kRoundsPerMcpCall = 8;

class McpCalling final : public McpDialogue {
 public:
  McpCalling(const ToolCall& call, Setting setting)
      : request_(*call.mcp), key_(call.idempotency_key), setting_(std::move(setting)) {}

  McpMove begin() override { return ask({}, {}); }

  McpMove take(Json result) override {
    const std::string_view type = json_text(result, "resultType");
    if (type == "input_required") return ask_again(result);
    const Json* content = json_member(result, "content");
    if ((!type.empty() && type != "complete") ||
        (content != nullptr && !content->is_array() && !content->is_null())) {
      return fail(Delivery::kUnknown,
                  "its reply is not a tool's result: " + abbreviate(setting_.mask(to_json(result)), 1000));
    }
    std::vector<NewFile> files;
    // The model is told of an error in text alone.
    const auto is_left_out = [&](std::string_view bytes) {
      return is_mcp_error_result(result) ||
             setting_.mask(std::string(bytes)) != repair_utf8(std::string(bytes));
    };
    std::string text =
        note_replaced_bytes(text_of_mcp_result(result, request_.tool, setting_.mask, {files, is_left_out}),
                            json_member(result, kMcpRepairedKey) == nullptr);
    if (text.size() > Limits::kPayloadBytes) return reply_of_mcp_fault(mcp_oversized_reply());
    if (!is_mcp_error_result(result))
      return ToolReply{
          .delivery = Delivery::kSucceeded, .output = std::move(text), .files = std::move(files)};
    ToolReply reply =
        fail(Delivery::kObjected, fmt::format("\"{}\" failed: {}", name(), abbreviate(trim(text), 1000)));
    reply.output = std::move(text);
    return reply;
  }

 private:
  std::string_view name() const { return json_text(request_.tool, "name"); }

  static ToolReply fail(Delivery delivery, std::string why) {
    return reply_of_mcp_fault(mcp_fault(delivery, std::move(why)));
  }

  McpMove ask(JsonObject params, Duration delay) {
    ++rounds_;
    McpQuestion question{"tools/call", std::move(params), {}, delay};
    question.params["name"] = name();
    question.params["arguments"] = request_.arguments;
    if (setting_.mirrors_arguments) {
      auto headers = mcp_argument_headers(request_.tool, request_.arguments);
      if (!headers) {
        return reply_of_mcp_fault(
            mcp_fault(Delivery::kNotSent,
                      fmt::format("\"{}\" cannot be called: {}; clear the task to list the tools anew",
                                  name(), headers.error()),
                      FailureClass::kPermanent));
      }
      question.headers = *std::move(headers);
    }
    if (!key_.empty()) {
      question.params["_meta"] = JsonObject{{"perdure/idempotencyKey", key_}};
      // A gateway that knew the header would answer a later round with the reply to the first.
      question.headers.push_back(fmt::format("Idempotency-Key: {}{}", encode_mcp_header_value(key_),
                                             rounds_ > 1 ? fmt::format("-{}", rounds_) : ""));
    }
    return question;
  }

  // We declare no capabilities, so a server should ask for nothing. One that does gets nothing.
  McpMove ask_again(const Json& result) {
    if (rounds_ >= kRoundsPerMcpCall)
      return fail(Delivery::kUnknown, fmt::format("\"{}\" had no result after {} rounds", name(), rounds_));
    JsonObject responses;
    if (const Json* asked = json_member(result, "inputRequests"); asked != nullptr && asked->is_object()) {
      for (const auto& input : asked->get_object()) {
        const std::string_view method = json_text(input.value(), "method");
        if (method == "elicitation/create") {
          responses[input.key()] = JsonObject{{"action", "decline"}};
        } else if (method == "roots/list") {
          responses[input.key()] = JsonObject{{"roots", JsonArray()}};
        } else {
          return fail(Delivery::kObjected,
                      fmt::format("\"{}\" needs {}, which Perdure does not offer; use another tool", name(),
                                  abbreviate(setting_.mask(std::string(method)), 200)));
        }
      }
    }
    // Asking for nothing is a server's way to say "not yet".
    const Duration delay = responses.empty() ? Duration(std::chrono::milliseconds(50)) * rounds_ : Duration();
    JsonObject params;
    if (!responses.empty()) params["inputResponses"] = std::move(responses);
    if (const Json* state = json_member(result, "requestState")) params["requestState"] = *state;
    return ask(std::move(params), delay);
  }

  const McpRequest& request_;
  std::string key_;
  Setting setting_;
  unsigned rounds_ = 0;
};

}  // namespace

std::unique_ptr<McpDialogue> make_mcp_calling(const ToolCall& call, McpDialogue::Setting setting) {
  return std::make_unique<McpCalling>(call, std::move(setting));
}

}  // namespace perdure
