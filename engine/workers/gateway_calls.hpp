#pragma once

// The model calls that the engine makes for a task's own process, through the gateway. Each belongs to a
// model's step: one of its own, or one that the process has begun and will finish, *within* which it may make
// several. An answer is paid for even if its client stops waiting, so this knows who waits for each, and what
// each has used.

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/state/decision.hpp"
#include "engine/workers/relay.hpp"

namespace perdure {

// A `request` is the id of the process's request that waits for the answer, or 0 for none.
class GatewayCalls {
 public:
  // `model` is null if the task names none.
  GatewayCalls(Task& task, std::shared_ptr<const Transcript> model) : task_(task), model_(std::move(model)) {}

  Result<PlannedRelay> plan(const Run& run, ExternalRelay relay) const;
  // Fails the attempt if its `cost` limit could not count an answer of that model.
  void check_price(const Run& run, std::string_view model) const;

  void send(Decision& decision, StepNumber step, std::uint64_t request,
            std::shared_ptr<const Transcript> sent);
  // The same within an open step. Returns the reply, if there is one already.
  std::optional<ExternalReply> send_within(Decision& decision, const Step& step, std::uint64_t request,
                                           PlannedRelay planned);
  // A client that gave up has asked again. Returns false unless the step's answer is on its way.
  bool rejoin(StepNumber step, std::uint64_t request);
  // The client has stopped waiting. Returns the step that it waited for, or kNoStep.
  StepNumber abandon(std::uint64_t request);
  void abandon_all();

  // What the waiting client is to be told.
  ExternalReply take_reply(const Run& run, StepNumber step, ModelReply reply);
  // The process has finished a step that it began, or has ended. Returns the usage to record: that of the
  // calls within the step, or else the `reported` one with its price.
  Usage end_step(Decision& decision, const Step& step, const Usage& reported);

 private:
  struct Call {
    std::uint64_t request = 0;
    std::string model;
  };
  struct Within {
    Usage usage;
    Fingerprint latest;
    std::optional<ExternalReply> unheard;  // The answer to the latest, if its client had left.
  };

  Task& task_;
  std::shared_ptr<const Transcript> model_;
  std::map<StepNumber, Call> under_way_;
  std::map<StepNumber, Within> within_;
};

}  // namespace perdure
