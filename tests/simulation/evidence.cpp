#include "tests/simulation/evidence.hpp"

#include <algorithm>

namespace perdure {

bool Instruction::takes(std::string_view name) const {
  if (run != run_of(name)) return false;
  const std::string_view id = id_of(name);
  if (task.empty() || task == id || task == stem_of(id)) return true;
  // A clear that brings in a new task lets --repeat-effects reach those that the file has dropped.
  if (verb == Verb::kClear && repeats && id.front() == kExtraTask) return true;
  // Tasks depend only on the lister and on those whose ids sort before their own.
  const bool is_above = stem_of(id) == kLister || (stem_of(task) != kLister && stem_of(id) < stem_of(task));
  return stem_of(id) != stem_of(task) && (is_above ? upstream : downstream);
}

std::vector<Utterance*> Evidence::current_answers(std::string_view conversation) {
  std::vector<Utterance*> found;
  for (Utterance& answer : utterances) {
    if (answer.is_current && answer.conversation == conversation) found.push_back(&answer);
  }
  return found;
}

std::vector<AnswerCall> Evidence::answer_calls_for(const TaskName& task, std::string_view program,
                                                   std::string_view arguments) const {
  std::vector<AnswerCall> answer_calls;
  for (const Utterance& answer : utterances) {
    if (!answer.is_current || answer.task != task) continue;
    for (const WantedCall& call : answer.calls) {
      if (call.program == program && call.arguments == arguments) answer_calls.push_back({&answer, &call});
    }
  }
  return answer_calls;
}

bool Evidence::is_said_to_have_run(const Sending& call) const {
  return std::ranges::any_of(instructions, [&](const Instruction& resolve) {
    return resolve.ran && !resolve.refused && resolve.idempotency_key == call.idempotency_key;
  });
}

bool Evidence::is_external(std::string_view task) const {
  const TaskPlan* plan = file().task(id_of(task));
  return plan != nullptr && plan->is_external;
}

void Evidence::note_cutoff() {
  last_cutoff = tick();
  first_cutoff = std::min(first_cutoff, now);
}

void Evidence::take_crash() {
  note_cutoff();
  announced = now;
  for (Utterance& answer : utterances) {
    if (answer.given_at <= saved) continue;
    answer.is_current = false;
    chronicle.count("an answer lost in a crash");
  }
  for (Sending& call : sendings) {
    if (call.heard_at <= saved) continue;
    call.heard = Heard::kDoubt;
    call.heard_at = now;
    if (call.effect == ToolEffect::kOnce && call.acted) chronicle.count("a crash after a once call acted");
  }
  for (Instruction& instruction : instructions) {
    if (instruction.closed_at != kNotYet) continue;
    instruction.closed_at = now;
    chronicle.count("a request left without a reply");
  }
  saved = now;
  write_failed = false;
}

}  // namespace perdure
