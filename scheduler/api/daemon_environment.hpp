#pragma once

#include <cstdint>
#include <map>

#include "scheduler/api/forwarder.hpp"
#include "scheduler/api/service.hpp"

namespace perdure {

// A command that goes straight to a shared store does not have the daemons' variables, so by itself it would
// store their secrets in params and notes, and give a run its own settings. It therefore asks them to mask
// the request and to read the DAG's settings, by notices, which the store does not keep. To answer changes
// nothing, so all daemons are asked, every second, until one has answered or none is left.
class DaemonEnvironment {
 public:
  DaemonEnvironment(Service& service, Forwarder::Serve pass_on);

  // Passes it on at once if a daemon would have nothing to add.
  void consult(AdmittedRequest admitted);
  // Refuses those that still wait.
  void give_up();

 private:
  struct Question {
    AdmittedRequest admitted;
    JsonObject body;
    std::string notice;
  };

  void ask_daemons(const Question& question);
  void ask_again();
  void answer(const std::string& notice);
  void take_answer(const std::string& notice);

  Service& service_;
  Peers& peers_;
  Forwarder::Serve pass_on_;
  std::map<std::string, Question> questions_;  // By number.
  std::uint64_t asked_ = 0;
};

}  // namespace perdure
