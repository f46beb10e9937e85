#pragma once

#include <string>
#include <vector>

#include "scheduler/api/exchange.hpp"
#include "scheduler/api/run_waits.hpp"
#include "scheduler/commands/request_reads.hpp"
#include "scheduler/views/status.hpp"

namespace perdure {

// A request that is answered with a run's status.
struct StatusRequest {
  Reply reply;
  std::string token;  // Its name, if the caller has one.
  StatusScope scope;
  Duration wait{};  // How long the reply may be held back while the run is active.
  bool created = false;
  std::vector<std::string> warnings;
};

// Takes `omit`.
Result<StatusRequest> take_status_request(Exchange& exchange);

// A run that is in memory is shown from there, if that is quick. Any other is read beside the loop.
class StatusReplies {
 public:
  StatusReplies(Runtime& runtime, RequestReads& reads, RunWaits& waits)
      : runtime_(runtime), reads_(reads), waits_(waits) {}

  void show(const std::string& run_id, StatusRequest request);

 private:
  // `released` is the run, if it has only just left memory.
  void show_now(const std::string& run_id, const Run* released, const StatusRequest& request);
  void show_from_store(const std::string& run_id, const StatusRequest& request);
  void show_purged(const std::string& run_id, const StatusRequest& request);

  Runtime& runtime_;
  RequestReads& reads_;
  RunWaits& waits_;
};

}  // namespace perdure
