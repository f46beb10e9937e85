#pragma once

#include <map>

#include "operators/scoped_timer.hpp"
#include "scheduler/http/message.hpp"
#include "scheduler/services/tokens.hpp"

namespace perdure {

// A request that has been let in.
struct AdmittedRequest {
  ApiRequest request;
  Caller caller;
  std::shared_ptr<Responder> responder;
};

// In a shared store, has a change to a run made by the run's owner. The request goes to the run's mailbox,
// and whoever has the run takes it out in the commit that carries it out, so it is carried out at most once.
// If the owner dies before that, the next one finds it.
class Forwarder {
 public:
  // Carries a request out here.
  using Serve = std::function<void(const AdmittedRequest&)>;

  Forwarder(Runtime& runtime, Serve serve);

  // Serves it at once if it changes no run, or one that this process has or can take.
  void route(AdmittedRequest admitted);
  // Answers those that still wait for another process.
  void give_up();

 private:
  struct Sent {
    AdmittedRequest admitted;
    std::string run_id;
    bool is_posted = false;
    MemberId taker = kNoMember;
    unsigned times_missed = 0;  // In the mailbox, with no word of who took it.
  };

  Result<void> post(const std::string& run_id, const AdmittedRequest& admitted);
  void route_later(AdmittedRequest admitted);
  void read_mailbox(const std::string& run_id);
  void take_reply(const std::string& text);
  void look_after_sent();
  void look_after(std::uint64_t number);
  void give_up_on(std::uint64_t number);

  Runtime& runtime_;
  Peers& peers_;
  Serve serve_;
  std::map<std::uint64_t, Sent> sent_;
  std::uint64_t sent_count_ = 0;
  ByName<std::uint64_t> taken_through_;  // Until that is on disk.
  ScopedTimer next_look_;
};

}  // namespace perdure
