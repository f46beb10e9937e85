#pragma once

// Makes the calls in the built-in agent's answers. It plans each, puts it to the step protocol, sends it or
// keeps it until it may be begun again, and gives its result to the conversation that asked.

#include <map>
#include <span>
#include <string>
#include <vector>

#include "engine/workers/conversation.hpp"
#include "engine/workers/planned_call.hpp"

namespace perdure {

// What the calls need of the loop that runs the conversations.
class AgentLoop {
 public:
  virtual ~AgentLoop() = default;
  // Takes the conversation as far as it can go, and then each of its callers that this completes.
  virtual void drive(Conversation& first) = 0;
  // `step` is that of the call. The slot is filled when the inner agent has ended.
  virtual void start_inner_agent(const CallSlot& slot, const AgentDef& agent, std::string input,
                                 StepNumber step) = 0;
};

class AnswerCalls {
 public:
  explicit AnswerCalls(AgentLoop& loop) : loop_(loop) {}

  // To be called first for each input that is handled.
  void enter(Decision& decision, Task& task) {
    decision_ = &decision;
    task_ = &task;
  }

  // Begins the calls of the conversation's current answer.
  void make(Conversation& conversation);
  void on_reply(StepNumber step, ToolReply& reply);
  void on_woken();
  // Begins the waiting calls again if an inner agent has ended, or has come to wait for a person.
  void follow_inner_agents();

 private:
  void begin_again(CallSlot slot);
  void begin_waiting_calls();
  void begin_next_calls(const Step& effect);
  PlannedCall plan_slot(CallSlot& slot);
  void begin_calls(std::span<CallSlot> slots);
  void fail_for_masked_text(const Conversation& conversation, Failure failure);
  void perform(const CallSlot& slot, PlannedCall& plan, const Admission& admission);
  // Returns whether the call has its result.
  bool take_reply(const CallSlot& slot, StepNumber step, ToolReply& reply);

  AgentLoop& loop_;
  Decision* decision_ = nullptr;
  Task* task_ = nullptr;
  std::map<StepNumber, CallSlot> awaited_;
  std::map<StepPath, CallSlot> pending_;  // Until a person answers, an event comes or a key comes free.
  std::map<StepPath, CallSlot> queued_;   // Behind earlier effects.
  std::vector<std::vector<CallSlot>> awaiting_lookup_;
};

}  // namespace perdure
