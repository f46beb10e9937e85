#include "operators/mcp/request.hpp"

#include <fmt/core.h>

#include "engine/base/text.hpp"
#include "operators/mcp/dialogue.hpp"
#include "operators/process/call_log.hpp"
#include "operators/side_sequence.hpp"

namespace perdure {
namespace {

class McpOperation final : public Operation, McpSession::User {
 public:
  McpOperation(EventLoop& loop, SideWork& threads, FindMcpSession find_session, ToolCall call,
               Environment::Snapshot variables, Operators::LogSink log, ConcludeTool conclude)
      : find_session_(std::move(find_session)),
        call_(std::move(call)),
        variables_(std::move(variables)),
        mask_(call_.dag->secret_names, *variables_),
        conclude_(std::move(conclude)),
        log_(loop, std::move(log)),
        timeout_(loop),
        pause_(loop),
        side_(loop, threads) {}

  ~McpOperation() override {
    if (!session_) return;
    session_->channel().withdraw(ticket_);
    session_->leave(*this);
  }

  void start() {
    if (call_.timeout) timeout_.start(*call_.timeout, [this] { after_reading(&McpOperation::time_out); });
    join();
  }

  void wind_down() override {
    may_renew_ = false;
    if (!dialogue_) kill();
  }

  void kill() override { after_reading(&McpOperation::stop); }

 private:
  // A result that has come counts, even if it is still being read.
  void after_reading(void (McpOperation::*end)()) {
    side_.then([this, end] {
      if (session_) (this->*end)();
    });
  }

  void stop() {
    const bool sent = cancel("the task is stopping");
    fail(sent, errors::kWorkerLost,
         sent ? "stopped before the reply came" : "stopped before the call was sent");
  }

  bool is_listing() const { return call_.mcp->action == McpRequest::Action::kList; }

  void join() {
    dialogue_.reset();
    session_ = find_session_(call_, variables_);
    session_->join(*this, variables_);
  }

  // The server holds the secrets that it was started with, and may have been sent newer ones.
  std::string mask(std::string text) const {
    return mask_.apply_to_json_text(session_->mask().apply_to_json_text(std::move(text)));
  }

  void on_log(std::string_view text) override { log_.append(mask_.apply(std::string(text))); }

  void on_ready(const std::optional<Failure>& failure) override {
    if (failure) {
      finish({Delivery::kNotSent, {}, *failure});
      return;
    }
    const McpChannel& channel = session_->channel();
    McpDialogue::Setting setting{[this](std::string text) { return mask(std::move(text)); },
                                 [this](std::string_view text) { log_.append(text); },
                                 channel.is_http() && channel.is_stateless()};
    dialogue_ =
        is_listing() ? make_mcp_listing(std::move(setting)) : make_mcp_calling(call_, std::move(setting));
    make(dialogue_->begin());
  }

  void make(McpMove move) {
    if (auto* reply = std::get_if<ToolReply>(&move)) {
      finish(std::move(*reply));
    } else if (auto& question = std::get<McpQuestion>(move); question.delay == Duration::zero()) {
      ask(std::move(question));
    } else {
      pause_.start(question.delay, [this, question]() mutable { ask(std::move(question)); });
    }
  }

  void ask(McpQuestion question) {
    ticket_ =
        session_->channel().request(question.method, std::move(question.params), std::move(question.headers),
                                    [this](McpOutcome outcome) { take(std::move(outcome)); });
  }

  void take(McpOutcome outcome) {
    ticket_ = 0;
    if (outcome) {
      call_has_begun_ = !is_listing();
      const std::size_t bytes = is_listing() ? 0 : size_up_to_large(*outcome);  // A listing logs as it reads.
      side_.run(bytes, [this, result = *std::move(outcome)]() mutable -> EventLoop::Job {
        return [this, move = dialogue_->take(std::move(result))]() mutable { make(std::move(move)); };
      });
      return;
    }
    McpFault fault = outcome.error();
    if (call_has_begun_ && fault.delivery <= Delivery::kRefused) fault.delivery = Delivery::kUnknown;
    if (fault.session_lost) session_->retire();
    if (fault.session_lost && fault.delivery == Delivery::kNotSent && std::exchange(may_renew_, false)) {
      session_->leave(*this);
      join();
      return;
    }
    if (is_listing() && fault.code == McpErrorCode::kMethodNotFound)
      fault.failure = permanent({errors::kMcp, "it offers no tools; take it out of the agent's `tools`"});
    finish(reply_of_mcp_fault(fault));
  }

  // Returns whether the server may have acted.
  bool cancel(std::string_view reason) {
    return session_->channel().cancel(std::exchange(ticket_, 0), reason) || call_has_begun_;
  }

  void time_out() {
    const bool sent = cancel("timed out");
    fail(sent, errors::kTimeout,
         fmt::format(
             fmt::runtime(sent ? "timed out after {}"
                               : "was not ready within {}; see the task's log, or raise its `timeout`"),
             format_duration(*call_.timeout)));
  }

  void fail(bool sent, const char* type, std::string why) {
    finish({sent ? Delivery::kUnknown : Delivery::kNotSent,
            {},
            {FailureClass::kTransient, type, std::move(why)}});
  }

  void finish(ToolReply reply) {
    timeout_.cancel();
    pause_.cancel();
    if (reply.delivery != Delivery::kSucceeded) {
      reply.failure.message = fmt::format("MCP server \"{}\": {}", call_.mcp->server,
                                          abbreviate(mask(std::move(reply.failure.message)), 4000));
    }
    std::exchange(session_, nullptr)->leave(*this);
    conclude_(std::move(reply), log_.take_rest());
  }

  FindMcpSession find_session_;
  ToolCall call_;
  Environment::Snapshot variables_;
  SecretMask mask_;
  ConcludeTool conclude_;
  CallLog log_;
  ScopedTimer timeout_;
  ScopedTimer pause_;
  std::shared_ptr<McpSession> session_;    // Null once concluded.
  std::unique_ptr<McpDialogue> dialogue_;  // Null until the session is ready.
  McpTicket ticket_ = 0;
  bool call_has_begun_ = false;  // The server has answered an earlier round of it.
  bool may_renew_ = true;        // A request that a lost session never took goes to one new session.
  SideSequence side_;
};

}  // namespace

std::unique_ptr<Operation> start_mcp_request(EventLoop& loop, SideWork& threads, FindMcpSession find_session,
                                             ToolCall call, Environment::Snapshot variables,
                                             Operators::LogSink log, Operation::ConcludeTool conclude) {
  auto operation = std::make_unique<McpOperation>(loop, threads, std::move(find_session), std::move(call),
                                                  std::move(variables), std::move(log), std::move(conclude));
  operation->start();
  return operation;
}

}  // namespace perdure
