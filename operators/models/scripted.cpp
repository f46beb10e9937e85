#include "operators/models/scripted.hpp"

#include <fmt/core.h>

#include "engine/base/text.hpp"
#include "operators/models/answer.hpp"

namespace perdure {

ModelReply answer_from_script(const Transcript& transcript, const SecretMask& mask) {
  if (transcript.asks_for_summary) return {Answer{"A scripted model writes no summary."}, {.model_calls = 1}};
  const std::size_t turn = transcript.own_turns();
  if (turn >= transcript.script.size()) {
    return {permanent(
        {errors::kConfiguration,
         fmt::format("the scripted model \"{}\" has {}, but answer {} was asked for; end its "
                     "`answers` with one that calls no tool",
                     transcript.model->id, count_of(transcript.script.size(), "answer"), turn + 1)})};
  }
  Answer answer = transcript.script[turn];
  mask_answer(answer, mask);
  for (std::size_t i = 0; i < answer.calls.size(); ++i) answer.calls[i].id = made_up_call_id(turn, i);
  return {std::move(answer), {.model_calls = 1}};
}

}  // namespace perdure
