#include "operators/mcp/http_transport.hpp"

#include <map>

#include "operators/mcp/http_post.hpp"

namespace perdure {
namespace {

constexpr std::size_t kUnawaitedPosts = 64;

class McpHttp final : public McpTransport {
 public:
  McpHttp(EventLoop& loop, SideWork& threads, HttpClient& client, McpEndpoint endpoint)
      : loop_(loop), threads_(threads), client_(client), endpoint_(std::move(endpoint)), patience_(loop) {}

  bool is_http() const override { return true; }

  void send(McpTicket ticket, McpMessage message, Done done) override {
    if (!done && unawaited_ >= kUnawaitedPosts) return;
    if (!done) ++unawaited_;
    version_ = message.version;
    auto finished = [this, ticket, done = std::move(done)](McpOutcome outcome) {
      posts_.erase(ticket);
      if (done) {
        done(std::move(outcome));
      } else if (--unawaited_ == 0 && closed_) {
        end_session();
      }
    };
    posts_.try_emplace(ticket, loop_, threads_, client_, endpoint_, ticket, std::move(message),
                       std::move(finished));
  }

  bool withdraw(McpTicket ticket) override {
    const auto post = posts_.extract(ticket);
    return !post || post.mapped().abandon();
  }

  void close(std::function<void()> closed) override {
    closed_ = std::move(closed);
    patience_.start(std::chrono::seconds(2), [this] { hurry(); });
    if (unawaited_ == 0) end_session();  // Or else a cancellation is on its way, and goes first.
  }

  void hurry() override {
    posts_.clear();
    farewell_.reset();
    report_closed();
  }

 private:
  void end_session() {
    auto request = endpoint_.request("DELETE", version_);
    if (endpoint_.session_id.empty() || !request) {
      report_closed();
      return;
    }
    request->keep_body = false;
    farewell_.emplace(client_).send(*request, endpoint_.around.variables,
                                    [this](const HttpOutcome&) { report_closed(); });
  }

  void report_closed() {
    patience_.cancel();
    if (closed_) std::exchange(closed_, nullptr)();
  }

  EventLoop& loop_;
  SideWork& threads_;
  HttpClient& client_;
  McpEndpoint endpoint_;
  std::string version_;
  std::map<McpTicket, McpPost> posts_;
  std::size_t unawaited_ = 0;
  std::function<void()> closed_;
  ScopedTimer patience_;
  std::optional<HttpExchange> farewell_;
};

}  // namespace

std::unique_ptr<McpTransport> open_mcp_http(EventLoop& loop, SideWork& threads, HttpClient& client,
                                            HttpTarget target, const McpSurroundings& around,
                                            McpTransport::Receiver receiver) {
  return std::make_unique<McpHttp>(loop, threads, client,
                                   McpEndpoint{std::move(target), around, std::move(receiver)});
}

}  // namespace perdure
