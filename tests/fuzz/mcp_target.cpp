// The input's first line is "http" or "stdio" and a call's arguments. The others are what a server says while
// a session begins, lists its tools and calls the first. Each request gets the lines up to the next response.

#include <charconv>
#include <deque>

#include "engine/base/text.hpp"
#include "engine/dag/ids.hpp"
#include "operators/mcp/headers.hpp"
#include "operators/mcp/request.hpp"
#include "tests/fuzz/input.hpp"
#include "tests/fuzz/properties.hpp"
#include "tests/fuzz/targets.hpp"
#include "tests/stories/fake_loop.hpp"

namespace perdure {
namespace {

struct McpScript {
  bool is_http = false;
  std::string_view lines;
  int calls_begun = 0;  // Requests of tools/call that continue no earlier round.
};

// No text from the server can end a header's line or start another.
void check_mcp_headers(const McpMessage& message) {
  std::vector<std::string> headers = message.headers;
  add_mcp_routing_headers(message.body, headers);
  for (std::string_view header : headers) {
    require(std::ranges::all_of(header, [](char c) { return c >= ' ' && c <= '~'; }), header);
    const std::string_view name = take_input_part(header, ": ");
    require(is_header_name(name) && !header.empty() && trim(header) == header, name);
  }
}

// Beside messages, a line may be "wait" for silence, "lost" or "unsent" for a dead session, or an HTTP
// status.
class ScriptedMcpTransport final : public McpTransport {
 public:
  ScriptedMcpTransport(McpScript& script, const SecretMask& mask, Receiver receiver)
      : script_(script), mask_(mask), receiver_(std::move(receiver)) {}

  bool is_http() const override { return script_.is_http; }
  bool withdraw(McpTicket) override { return true; }
  void close(std::function<void()> closed) override { closed(); }
  void hurry() override {}

  void send(McpTicket, McpMessage message, Done done) override {
    require_storable(message.body);
    check_mcp_headers(message);
    if (!done) return;
    if (!message.is_request()) return done(Json());
    is_call_ = message.method() == "tools/call";
    if (is_call_ && !asked_for_more_) ++script_.calls_begun;
    waiting_.push_back(std::move(done));
    while (!waiting_.empty() && !script_.lines.empty()) {
      const std::string_view line = take_input_part(script_.lines);
      if (line == "wait") return;
      take_line(line);
    }
  }

 private:
  void take_line(std::string_view line) {
    auto messages = read_mcp_messages(line);
    if (!messages) {
      McpFault fault =
          mcp_fault(line == "unsent" ? Delivery::kNotSent : Delivery::kUnknown, messages.error());
      fault.session_lost = line == "lost" || line == "unsent";
      std::from_chars(line.begin(), line.end(), fault.http_status);
      if (is_call_ && line == "unsent") --script_.calls_begun;
      return answer(fault, true);
    }
    for (Json& message : *messages) {
      if (is_mcp_response(message)) {
        const bool to_oldest = mcp_ticket_of(message) <= 1;
        answer(mcp_outcome_of(std::move(message), mask_), to_oldest);
      } else {
        receiver_(message);
      }
    }
  }

  void answer(McpOutcome outcome, bool to_oldest) {
    if (waiting_.empty()) return;
    asked_for_more_ = is_call_ && outcome && json_text(*outcome, "resultType") == "input_required";
    const auto place = to_oldest ? waiting_.begin() : std::prev(waiting_.end());
    const Done done = std::move(*place);
    waiting_.erase(place);
    done(std::move(outcome));
  }

  McpScript& script_;
  const SecretMask& mask_;
  Receiver receiver_;
  std::deque<Done> waiting_;
  bool is_call_ = false;
  bool asked_for_more_ = false;
};

class ScriptedMcpTask {
 public:
  explicit ScriptedMcpTask(McpScript& script) : script_(script) {}

  // Whatever the server says, a request concludes once, with text that can be stored.
  ToolReply ask(McpRequest request) {
    const ToolCall call{
        .dag = dag_, .timeout = std::chrono::minutes(1), .idempotency_key = "k", .mcp = std::move(request)};
    std::vector<ToolReply> replies;
    const auto side = make_side_jobs(loop_);
    const auto operation = start_mcp_request(
        loop_, *side, [this](const ToolCall& asking, const auto&) { return session_for(asking); }, call,
        variables_, [](const std::string& log) { require_masked(log); },
        [&](ToolReply reply, const std::string& log) {
          require_masked(log);
          replies.push_back(std::move(reply));
        });
    loop_.run_for(std::chrono::minutes(2));
    require(replies.size() == 1);
    const ToolReply& reply = replies.front();
    require_masked(reply.output);
    require_masked(reply.failure.message);
    require((reply.delivery == Delivery::kSucceeded) == reply.failure.message.empty(), reply.failure.message);
    return reply;
  }

 private:
  std::shared_ptr<McpSession> session_for(const ToolCall& call) {
    if (sessions_.empty() || sessions_.back()->is_retired()) {
      sessions_.push_back(std::make_shared<McpSession>(
          loop_, call, variables_, [this](const McpSurroundings& around, McpTransport::Receiver receiver) {
            return std::make_unique<ScriptedMcpTransport>(script_, around.mask, std::move(receiver));
          }));
    }
    return sessions_.back();
  }

  McpScript& script_;
  std::shared_ptr<const Dag> dag_ = std::make_shared<Dag>(Dag{.secret_names = {.secrets = {"S"}}});
  Environment::Snapshot variables_ =
      std::make_shared<Environment::Variables>(Environment::Variables{{"S", std::string(kFuzzedSecret)}});
  FakeLoop loop_{Timestamp()};
  std::vector<std::shared_ptr<McpSession>> sessions_;
};

}  // namespace

void fuzz_mcp(std::string_view input) {
  std::string_view first = take_input_part(input);
  McpScript script{.is_http = take_input_part(first, " ") == "http", .lines = input};
  const auto arguments = parse_json(first);
  ScriptedMcpTask task(script);

  const ToolReply listing = task.ask({.action = McpRequest::Action::kList, .server = "shop"});
  if (listing.delivery != Delivery::kSucceeded) return;
  const auto tools = parse_json(listing.output, Limits::kValueNesting);
  require(tools && tools->is_array(), listing.output);
  if (tools->get_array().empty()) return;

  const ToolReply reply = task.ask({.action = McpRequest::Action::kCall,
                                    .server = "shop",
                                    .tool = tools->get_array().front(),
                                    .arguments = arguments ? *arguments : JsonObject()});
  require(script.calls_begun <= (reply.delivery == Delivery::kNotSent ? 0 : 1), "the call was repeated");
}

}  // namespace perdure
