#pragma once

#include "tests/simulation/evidence.hpp"
#include "tests/simulation/onlooker.hpp"

namespace perdure {

// Holds the engine to what its API has said: a reply must agree with every one that was received before it
// was asked for, and no call may leave that a reply has ruled out.
class PromiseCheck {
 public:
  PromiseCheck(Evidence& evidence, Onlooker& onlooker) : evidence_(evidence), onlooker_(onlooker) {}

  void on_status(const Json& status, Moment asked_at);
  void on_accepted(const Instruction& instruction);
  void on_event(const Json& event);
  // Anything at all leaves for the task.
  void on_activity(const TaskName& task, unsigned revision);

  // Looks at what the store holds: after a crash, and `in_full` at the end.
  void audit(bool in_full);

 private:
  // Something that a reply said. It was true at some time between the two moments.
  struct Statement {
    Json value;
    Moment asked_at = 0;
    Moment heard_at = 0;
  };
  struct Definition {
    unsigned revision = 0;
    Moment seen_at = 0;
  };

  bool may_be_changed_by_admin(const TaskName& task, Moment since) const;
  bool may_be_reopened(std::string_view run, Moment since) const;
  void check_task(const TaskName& name, const Json& task, Moment asked_at);
  void check_success(const TaskName& name, const Json& task, const Json& status);
  void check_interrupt(const Json& interrupt, Moment asked_at);
  void audit_interrupts();

  Evidence& evidence_;
  Onlooker& onlooker_;
  std::map<std::string, std::uint64_t> runs_;  // With the last sequence number that an event had.
  std::map<TaskName, Statement> tasks_;
  std::map<std::string, Statement> interrupts_;
  std::map<std::string, const Instruction*, std::less<>> decisions_;  // By interrupt.
  std::map<TaskName, Definition> definitions_;
};

}  // namespace perdure
