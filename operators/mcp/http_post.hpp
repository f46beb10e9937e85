#pragma once

#include "operators/http/client.hpp"
#include "operators/http/sse.hpp"
#include "operators/mcp/transport.hpp"
#include "operators/side_sequence.hpp"

namespace perdure {

// What the requests of one session share.
struct McpEndpoint {
  HttpTarget target;
  const McpSurroundings& around;
  McpTransport::Receiver receiver;
  std::string session_id;  // From the reply to `initialize`, if that gave one.

  // With the user's headers, the version and the session.
  Result<HttpRequest> request(std::string method, std::string_view version) const;
};

// One message's POST, and the GETs that resume its reply's stream. The POST is never repeated.
class McpPost {
 public:
  // It leaves from a later job. `done` may destroy it.
  McpPost(EventLoop& loop, SideWork& threads, HttpClient& client, McpEndpoint& endpoint, McpTicket ticket,
          McpMessage message, McpTransport::Done done);

  // Ends it without calling `done`. Returns whether the server may have got the message.
  bool abandon();

 private:
  void post();
  void resume();
  void exchange(HttpRequest request);
  void take_head(const HttpResponse& head);
  void take_event(SseEvent event);
  void take_text(std::string text);
  void take_messages(JsonArray& messages);
  void take_outcome(HttpOutcome outcome);
  void take_refusal(McpFault fault);
  void take_reply(HttpOutcome outcome);
  void conclude(std::optional<Failure> broken);
  void take_broken_stream(Failure why);
  McpFault fault_of_status(const HttpResponse& response, Timestamp now) const;
  void finish(McpOutcome outcome);

  EventLoop& loop_;
  McpEndpoint& endpoint_;
  McpTicket ticket_;
  McpMessage message_;
  McpTransport::Done done_;
  std::string body_;
  bool in_session_ = false;
  bool sent_ = false;
  bool resuming_ = false;
  unsigned fruitless_resumptions_ = 0;
  SseParser events_;
  std::string last_event_id_;
  Duration resume_after_ = std::chrono::milliseconds(500);
  std::string unreadable_;  // Why the last text that was no message was not.
  std::optional<Json> response_;
  ScopedTimer timer_;
  HttpExchange exchange_;
  SideSequence side_;
};

}  // namespace perdure
