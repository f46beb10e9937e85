#pragma once

#include "operators/mcp/channel.hpp"
#include "operators/scoped_timer.hpp"

namespace perdure {

// Finds out which generation a server speaks, and leaves the channel ready for it. It asks `server/discover`,
// which only stateless servers know, and falls back on `initialize`.
//
// On stdio an old server may ignore the question, and a slow start looks the same. So after a moment the
// handshake is sent behind it, and whichever succeeds counts. A server that knows both takes the later one.
class McpNegotiation {
 public:
  using Done = std::function<void(std::optional<Failure>)>;

  // `done` is called once, from a later job, unless this is destroyed after the channel has been closed.
  McpNegotiation(EventLoop& loop, McpChannel& channel, Done done);

 private:
  void probe();
  void take_probe(const McpOutcome& outcome);
  void take_versions(const Json* offered, bool accepted);
  void initialize();
  void take_handshake(const McpOutcome& outcome);
  void take_refusal(const McpFault& fault);
  bool settles_for_stateless();
  bool restarts_after(const McpFault& fault);
  void finish(std::optional<Failure> failure);

  McpChannel& channel_;
  Done done_;
  ScopedTimer patience_;
  McpTicket probe_ = 0;  // These two are 0 unless under way.
  McpTicket handshake_ = 0;
  unsigned probes_ = 0;
  bool handshake_tried_ = false;
  bool offers_stateless_ = false;
  bool restarted_ = false;
  std::optional<Failure> failure_;  // What to report if nothing succeeds.
};

}  // namespace perdure
