#include "operators/mcp/http_post.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/base/text.hpp"
#include "operators/mcp/headers.hpp"

namespace perdure {
namespace {

constexpr unsigned kFruitlessResumptions = 3;
constexpr Duration kShortestResumeDelay = std::chrono::milliseconds(50);

std::string_view advice_on_mcp_status(int status, bool in_session) {
  if (status == 401 || status == 403) return "; check the credentials in its `headers`";
  if (status == 404 && in_session) return "; it has forgotten the session";
  if (status == 404 || status == 405) return "; check that `url` is its Streamable HTTP endpoint, often /mcp";
  return "";
}

}  // namespace

Result<HttpRequest> McpEndpoint::request(std::string method, std::string_view version) const {
  PERDURE_ASSIGN(HttpRequest filled, fill_request(target, *around.variables));
  filled.method = std::move(method);
  if (!version.empty()) filled.headers.push_back(fmt::format("MCP-Protocol-Version: {}", version));
  if (!session_id.empty()) filled.headers.push_back("Mcp-Session-Id: " + session_id);
  return filled;
}

McpPost::McpPost(EventLoop& loop, SideWork& threads, HttpClient& client, McpEndpoint& endpoint,
                 McpTicket ticket, McpMessage message, McpTransport::Done done)
    : loop_(loop),
      endpoint_(endpoint),
      ticket_(ticket),
      message_(std::move(message)),
      done_(std::move(done)),
      timer_(loop),
      exchange_(client),
      side_(loop, threads) {
  timer_.start({}, [this] { post(); });
}

bool McpPost::abandon() {
  done_ = nullptr;
  timer_.cancel();
  if (exchange_.is_under_way()) exchange_.kill();
  return sent_;
}

void McpPost::post() {
  auto request = endpoint_.request("POST", message_.version);
  if (!request) {
    finish(McpFault{Delivery::kNotSent, permanent(request.error())});
    return;
  }
  in_session_ = !endpoint_.session_id.empty();
  std::vector<std::string> headers = std::move(message_.headers);
  headers.emplace_back("Content-Type: application/json");
  headers.emplace_back("Accept: application/json, text/event-stream");
  if (message_.version == kMcpStatelessVersion) add_mcp_routing_headers(message_.body, headers);
  for (std::string& header : headers) {
    if (!has_header(endpoint_.target.headers, lowercase(header.substr(0, header.find(':')))))
      request->headers.push_back(std::move(header));
  }
  body_ = to_json(message_.body);
  request->body = body_;
  // Nobody waits for these, so no call's timeout ends them.
  if (!message_.is_request()) request->timeout = std::chrono::seconds(30);
  exchange(*std::move(request));
}

void McpPost::resume() {
  auto request = endpoint_.request("GET", message_.version);
  if (!request) {
    finish(McpFault{Delivery::kUnknown, permanent(request.error())});
    return;
  }
  resuming_ = true;
  events_ = {};
  request->headers.emplace_back("Accept: text/event-stream");
  request->headers.push_back("Last-Event-ID: " + last_event_id_);
  exchange(*std::move(request));
}

void McpPost::exchange(HttpRequest request) {
  request.on_stream = [this](const HttpResponse& head, std::string_view bytes) {
    take_head(head);
    fruitless_resumptions_ = 0;
    for (SseEvent& event : events_.feed(bytes)) take_event(std::move(event));
    return message_.is_request() && !response_ && !events_.overflowed() &&
           side_.backlog() <= Limits::kPayloadBytes;
  };
  exchange_.send(request, endpoint_.around.variables,
                 [this](HttpOutcome outcome) { take_outcome(std::move(outcome)); });
}

void McpPost::take_head(const HttpResponse& head) {
  if (message_.method() != "initialize" || resuming_) return;
  const std::string_view id = head.header("mcp-session-id");
  if (std::ranges::all_of(id, [](char letter) { return letter >= ' ' && letter <= '~'; }))
    endpoint_.session_id = id;
}

void McpPost::take_event(SseEvent event) {
  if (event.type.empty() || event.type == "message") take_text(std::move(event.data));
}

void McpPost::take_text(std::string text) {
  const std::size_t bytes = text.size();
  side_.run(bytes, [this, unread = std::move(text)]() -> EventLoop::Job {
    auto messages = read_mcp_messages(unread);
    if (!messages) return [this, why = messages.error()] { unreadable_ = why; };
    return [this, read = *std::move(messages)]() mutable { take_messages(read); };
  });
}

void McpPost::take_messages(JsonArray& messages) {
  for (Json& message : messages) {
    if (!is_mcp_response(message)) {
      endpoint_.receiver(message);
      continue;
    }
    // A server that could not read the request's id gives its error none.
    const McpTicket answered = mcp_ticket_of(message);
    const bool is_ours = answered == ticket_ || (answered == 0 && json_member(message, "error") != nullptr &&
                                                 json_member(message, "jsonrpc") != nullptr);
    if (is_ours && !response_) response_ = std::move(message);
  }
  // The response was read after its stream had been told to go on, and the server need never end that.
  if (response_ && side_.is_busy()) {
    timer_.start({}, [this] {
      if (exchange_.is_under_way()) exchange_.kill();
    });
  }
}

void McpPost::take_outcome(HttpOutcome outcome) {
  sent_ |= outcome || outcome.error().sent;
  if (!done_) return;
  if (!sent_) {
    finish(McpFault{Delivery::kNotSent, outcome.error().failure});
    return;
  }
  const std::size_t bytes = body_size(outcome);
  side_.run(bytes, [this, came = std::move(outcome), now = loop_.now()]() mutable -> EventLoop::Job {
    HttpOutcome decoded = with_decoded_body(std::move(came));
    if (decoded && !decoded->is_success())
      return [this, fault = fault_of_status(*decoded, now)]() mutable { take_refusal(std::move(fault)); };
    return [this, reply = std::move(decoded)]() mutable { take_reply(std::move(reply)); };
  });
}

void McpPost::take_refusal(McpFault fault) {
  if (resuming_ && fault.http_status >= 500) {
    take_broken_stream(std::move(fault.failure));
  } else {
    finish(std::move(fault));
  }
}

void McpPost::take_reply(HttpOutcome outcome) {
  if (outcome && !message_.is_request()) {
    finish(Json());
    return;
  }
  if (outcome) take_head(*outcome);
  if (outcome && !outcome->is_event_stream()) take_text(std::move(outcome->body));
  if (auto last = events_.finish()) take_event(*std::move(last));
  side_.then(
      [this, broken = outcome ? std::nullopt : std::optional(outcome.error().failure)] { conclude(broken); });
}

void McpPost::conclude(std::optional<Failure> broken) {
  if (response_) {
    finish(mcp_outcome_of(*std::move(response_), endpoint_.around.mask));
  } else if (events_.overflowed()) {
    finish(mcp_oversized_reply());
  } else if (broken) {
    take_broken_stream(*std::move(broken));
  } else if (!unreadable_.empty()) {
    take_broken_stream({FailureClass::kTransient, errors::kMcp, "its reply cannot be read: " + unreadable_});
  } else {
    take_broken_stream({FailureClass::kTransient, errors::kMcp, "its reply ended without the result"});
  }
}

void McpPost::take_broken_stream(Failure why) {
  if (!events_.last_id().empty()) last_event_id_ = events_.last_id();
  resume_after_ = std::max(events_.retry().value_or(resume_after_), kShortestResumeDelay);
  if (last_event_id_.empty() || message_.version == kMcpStatelessVersion || !why.retryable() ||
      ++fruitless_resumptions_ > kFruitlessResumptions) {
    finish(McpFault{Delivery::kUnknown, std::move(why)});
    return;
  }
  timer_.start(resume_after_, [this] { resume(); });
}

McpFault McpPost::fault_of_status(const HttpResponse& response, Timestamp now) const {
  const int status = response.status;
  const SecretMask& mask = endpoint_.around.mask;
  McpFault fault = mcp_fault(response.delivery(), quote_mcp_text(response.body, mask));
  bool has_result = false;
  bool was_handled = false;
  if (auto messages = read_mcp_messages(response.body); messages && is_mcp_response(messages->front())) {
    const bool is_own =
        message_.is_request() && mcp_ticket_of(messages->front()) == mcp_ticket_of(message_.body);
    const McpOutcome told = mcp_outcome_of(std::move(messages->front()), mask);
    if (!told && told.error().code) fault = told.error();
    has_result = is_own && told;
    was_handled = is_own && lowercase(fault.failure.message).find("session") == std::string::npos;
    // An error of the call's own handler counts as well as the status. One of the transport adds nothing.
    fault.delivery = was_handled ? std::max(fault.delivery, response.delivery()) : response.delivery();
  }
  Failure& failure = fault.failure;
  failure.message =
      fmt::format("{}status {}{}{}{}", resuming_ ? "its reply broke off, and resuming it met " : "", status,
                  failure.message.empty() ? "" : ": ", failure.message,
                  resuming_ ? "" : advice_on_mcp_status(status, in_session_));
  if (status / 100 == 3) failure.message += "; " + advice_on_redirect(response, endpoint_.target, mask);
  failure.retry_after = response.retry_after(now);
  if (status == 401 || status == 403) failure.cause = FailureClass::kPermanent;
  fault.http_status = status;
  // Many servers say 400 for a session that they do not know, but only 404 promises that nothing was done.
  fault.session_lost = in_session_ && !was_handled && (status == 404 || status == 400);
  if (fault.session_lost && status == 404) fault.delivery = Delivery::kNotSent;
  if (resuming_ || has_result) fault.delivery = Delivery::kUnknown;
  return fault;
}

void McpPost::finish(McpOutcome outcome) { std::exchange(done_, nullptr)(std::move(outcome)); }

}  // namespace perdure
