#include "operators/mcp/stdio_transport.hpp"

#include <fmt/core.h>

#include <map>

#include "engine/base/text.hpp"
#include "engine/calls/render.hpp"
#include "operators/process/child.hpp"
#include "operators/process/exit_report.hpp"
#include "operators/side_sequence.hpp"

namespace perdure {
namespace {

bool looks_like_mcp_response(std::string_view line) {
  const auto has = [&](std::string_view part) { return line.find(part) != std::string_view::npos; };
  return line.starts_with('{') && has("\"jsonrpc\"") && (has("\"result\"") || has("\"error\""));
}

class McpStdio final : public McpTransport {
 public:
  McpStdio(AsioLoop& loop, SideWork& threads, Watchdog& watchdog, const McpSurroundings& around,
           Receiver receiver)
      : around_(around),
        receiver_(std::move(receiver)),
        patience_(loop),
        child_(loop, watchdog,
               {.on_output = [this](std::string_view bytes) { take_output(bytes); },
                .on_errors = [this](std::string_view bytes) { take_errors(errors_mask_.feed(bytes)); },
                .on_end = [this](Child::Ending ending) { take_end(ending); }}),
        side_(loop, threads) {}

  void start(const ToolCall& call) {
    const auto& target = std::get<ProcessTarget>(call.target);
    if (!target.argv.empty()) name_ = abbreviate(around_.mask.apply(show(target.argv.front())), 200);
    auto command = prepare_command(call, target, *around_.variables);
    if (!command) {
      refuse(permanent(command.error()));
      return;
    }
    command->input.reset();
    if (const auto started = child_.start(*command); !started)
      refuse(explain_refusal(*command, started.error().number));
  }

  bool is_http() const override { return false; }

  void send(McpTicket ticket, McpMessage message, Done done) override {
    if (gone_) {
      if (done) done(*gone_);
      return;
    }
    if (!done && child_.streams().backlog() > Limits::kPayloadBytes) return;
    const std::string line = to_json(message.body) + '\n';
    child_.streams().write(line);
    const std::size_t offset = std::exchange(input_bytes_, input_bytes_ + line.size());
    if (message.is_request()) {
      awaited_.emplace(ticket, Awaited{std::move(done), offset});
    } else if (done) {
      done(Json());
    }
  }

  bool withdraw(McpTicket ticket) override {
    awaited_.erase(ticket);
    return true;
  }

  void close(std::function<void()> closed) override {
    if (gone_) {
      closed();
      return;
    }
    closed_ = std::move(closed);
    child_.streams().close_input();
    patience_.start(std::chrono::seconds(1), [this] { child_.stop(); });
  }

  void hurry() override { child_.stop(); }

 private:
  struct Awaited {
    Done done;
    std::size_t offset = 0;  // Of its first byte in the server's input.
  };

  void refuse(Failure failure) {
    failure.message = fmt::format("cannot run \"{}\": {}", name_, failure.message);
    gone_ = McpFault{Delivery::kNotSent, std::move(failure)};
  }

  void take_output(std::string_view bytes) {
    while (!bytes.empty() && !overflowed_) {
      const std::size_t end = std::min(bytes.find('\n'), bytes.size());
      overflowed_ = line_.size() + end > Limits::kPayloadBytes;
      if (overflowed_) {
        std::string().swap(line_);
        child_.stop();
        return;
      }
      line_ += bytes.substr(0, end);
      if (end == bytes.size()) return;
      bytes.remove_prefix(end + 1);
      take_line(std::exchange(line_, {}));
    }
  }

  void take_line(std::string line, const char* end = "\n") {
    if (trim(line).empty()) return;
    const std::size_t bytes = line.size();
    side_.run(bytes, [this, text = std::move(line), end] { return read_line(text, end); });
    if (!side_.is_busy()) return;
    child_.streams().pause_output(true);
    side_.then([this] { child_.streams().pause_output(side_.backlog() > 0); });
  }

  EventLoop::Job read_line(const std::string& line, const char* end) {
    auto messages = read_mcp_messages(line);
    if (messages) return [this, read = *std::move(messages)]() mutable { take_messages(read); };
    return [this, masked = output_mask_.feed(line + end), is_reply = looks_like_mcp_response(trim(line)),
            why = messages.error()] {
      take_errors(masked);
      if (is_reply) take_unreadable_reply(why);
    };
  }

  void take_messages(JsonArray& messages) {
    for (Json& message : messages) {
      if (!is_mcp_response(message)) {
        receiver_(message);
      } else if (const auto request = awaited_.extract(mcp_ticket_of(message))) {
        has_replied_ = true;
        request.mapped().done(mcp_outcome_of(std::move(message), around_.mask));
      } else {
        around_.log(fmt::format("a reply that no call waits for: {}\n",
                                quote_mcp_text(to_json(message), around_.mask)));
      }
    }
  }

  // With several calls waiting there is no telling whose it was, and the timeout decides. Until the first
  // readable reply no call is waiting, so nothing is lost by giving up after one for each request.
  void take_unreadable_reply(const std::string& why) {
    const std::size_t answered = has_replied_ ? 1 : ++unreadable_replies_;
    if (answered < awaited_.size()) return;
    for (const auto& [ticket, request] : std::exchange(awaited_, {}))
      request.done(mcp_fault(Delivery::kUnknown, "its reply cannot be read: " + why));
  }

  void take_errors(std::string_view masked) {
    around_.log(masked);
    error_tail_.append(masked);
  }

  void take_end(Child::Ending ending) {
    take_line(std::exchange(line_, {}), /*end=*/"");
    side_.then([this, ending] { finish(ending); });
  }

  void finish(Child::Ending ending) {
    patience_.cancel();
    const ToolReply exit = judge_exit(ending.status);
    const bool killed = exit.delivery == Delivery::kUnknown;
    take_errors(killed ? output_mask_.cut_off() : output_mask_.finish());
    take_errors(killed ? errors_mask_.cut_off() : errors_mask_.finish());
    gone_ = mcp_fault(Delivery::kNotSent,
                      fmt::format("\"{}\" {} before it replied{}", name_,
                                  exit.delivery == Delivery::kSucceeded ? "exited" : exit.failure.message,
                                  error_tail_.as_suffix()));
    gone_->session_lost = true;
    for (const auto& [ticket, request] : std::exchange(awaited_, {})) {
      McpFault fault = *gone_;
      if (child_.streams().input_read() > request.offset) {
        fault.delivery = Delivery::kUnknown;
        if (overflowed_) fault.failure = mcp_oversized_reply().failure;
      }
      request.done(std::move(fault));
    }
    if (closed_) closed_();
  }

  const McpSurroundings& around_;
  Receiver receiver_;
  StreamMask output_mask_{around_.mask};
  StreamMask errors_mask_{around_.mask};
  ErrorTail error_tail_;
  std::string name_;
  std::string line_;
  bool overflowed_ = false;
  std::size_t input_bytes_ = 0;
  std::map<McpTicket, Awaited> awaited_;
  bool has_replied_ = false;
  std::size_t unreadable_replies_ = 0;  // Before it had.
  std::optional<McpFault> gone_;        // What a message meets once there is no process.
  std::function<void()> closed_;
  ScopedTimer patience_;
  Child child_;
  SideSequence side_;
};

}  // namespace

std::unique_ptr<McpTransport> open_mcp_stdio(AsioLoop& loop, SideWork& threads, Watchdog& watchdog,
                                             const ToolCall& call, const McpSurroundings& around,
                                             McpTransport::Receiver receiver) {
  auto transport = std::make_unique<McpStdio>(loop, threads, watchdog, around, std::move(receiver));
  transport->start(call);
  return transport;
}

}  // namespace perdure
