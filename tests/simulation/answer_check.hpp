#pragma once

#include "engine/calls/model_call.hpp"
#include "tests/simulation/evidence.hpp"
#include "tests/simulation/onlooker.hpp"

namespace perdure {

// Judges each request as it reaches the model: that nothing recorded is asked for again without a cause, and
// that the history holds what really came of each call.
class AnswerCheck {
 public:
  AnswerCheck(Evidence& evidence, Onlooker& onlooker) : evidence_(evidence), onlooker_(onlooker) {}

  // `asked` has what the request determines of the answer to come.
  void on_asked(const Utterance& asked, const Transcript& request, unsigned revision);
  // A task's process is given an answer to its request, new or recorded.
  void on_answer_given(const Utterance& asked, std::string_view text);
  // A script is given the result of a step. `earlier` collects those that its process has had.
  void on_script_result(const Utterance& step, const ToolResult& result, std::set<std::string>& earlier);

 private:
  // Empty if there is none.
  std::string_view cause_to_ask_again(const Utterance& recorded, const Utterance& asked) const;
  bool may_end_in_banned_text(const Utterance& recorded) const;
  bool follows_success(const Utterance& recorded) const;
  bool was_changed_and_back(const Utterance& recorded) const;
  bool was_withdrawn(const Utterance& recorded) const;
  void supersede(const Utterance& answer);
  void take_back(Utterance& answer);

  void check_history(const Utterance& asked, const Transcript& request, unsigned revision);
  bool is_true_result(const Utterance& answer, const WantedCall& call, const ToolResult& result,
                      unsigned revision);
  bool is_true_error(const Utterance& answer, const WantedCall& call, const ToolResult& result) const;
  void check_inner_result(const Utterance& answer, const WantedCall& call, const ToolResult& result,
                          unsigned revision);

  Evidence& evidence_;
  Onlooker& onlooker_;
};

// Checks that the agent's guardrails at the stage let the text through, or that a person did.
void check_guarded_text(Evidence& evidence, const TaskName& task, const AgentPlan& agent,
                        std::string_view stage, std::string_view text);

}  // namespace perdure
