#include "engine/workers/compactor.hpp"

#include <algorithm>
#include <utility>

#include "engine/base/text.hpp"
#include "engine/calls/request_size.hpp"
#include "engine/workers/effect_list.hpp"
#include "engine/workers/read_back.hpp"
#include "engine/workers/reasoning.hpp"
#include "engine/workers/summary.hpp"
#include "engine/workers/transcript.hpp"

namespace perdure {
namespace {

// A compaction loses the provider's cache, so it leaves only half of what can be cut, and the next is far
// off.
constexpr double kShareThatIsFull = 0.8;
constexpr double kLeastSaving = 0.1;  // Of a compaction that nothing has forced.

constexpr std::size_t kBytesPerNewToken = 3;   // Until the provider has counted them.
constexpr std::size_t kMostBytesPerToken = 6;  // Some servers count nothing, or not what they had cached.
constexpr std::size_t kLeastRoom = 1200;
constexpr unsigned kHalvingsThatArePaidFor = 2;

std::size_t share_of(std::size_t amount, double share) {
  return static_cast<std::size_t>(static_cast<double>(amount) * share);
}

// Of a session's task, once a summary has taken the turn that it followed.
std::size_t bytes_of_own_prompt(const Compacted* whole) {
  if (whole == nullptr || whole->latest.summarized_turns < whole->given_turns) return 0;
  return content_bytes(whole->turns[whole->given_turns - 1].follow_up);
}

}  // namespace

std::string summary_in(const Answer& answer) {
  return answer.calls.empty() ? std::string(trim(without_reasoning(answer.text))) : "";
}

std::size_t Compactor::estimated_tokens(std::size_t bytes) const {
  const CountedRequest& counted = conversation_.counted;
  if (bytes >= counted.bytes) return counted.tokens + ((bytes - counted.bytes) / kBytesPerNewToken);
  return share_of(counted.tokens, static_cast<double>(bytes) / static_cast<double>(counted.bytes));
}

bool Compactor::is_nearly_full() const {
  const std::optional<unsigned> most = conversation_.agent.context.max_tokens;
  return most &&
         estimated_tokens(request_bytes(conversation_.models.first())) > share_of(*most, kShareThatIsFull);
}

void Compactor::note_answer(const Step& step) const {
  const std::optional<unsigned> most = conversation_.agent.context.max_tokens;
  if (!most) return;
  const std::size_t bytes = request_bytes(conversation_.models.first());
  // Its output counts too, since the reasoning in that goes back unseen.
  const Usage& usage = step.began.stand_in ? step.began.stand_in->usage : step.end.usage;
  CountedRequest& counted = conversation_.counted;
  const std::size_t visible = turn_bytes({step.end.answer}) / kBytesPerNewToken;
  counted.bytes = bytes;
  counted.tokens = std::max(bytes / kMostBytesPerToken, std::min(usage.tokens(), std::size_t{4} * *most));
  counted.reasoning =
      std::min(counted.reasoning +
                   std::min(usage.output_tokens - std::min(usage.output_tokens, visible), counted.tokens),
               counted.tokens - (bytes / kMostBytesPerToken));
}

std::size_t Compactor::room_for(CompactionCause cause, std::size_t bytes, std::size_t fixed) const {
  std::size_t room = cause == CompactionCause::kRefusal ? (bytes - fixed) / 2 : SIZE_MAX;
  if (const std::optional<unsigned> most = conversation_.agent.context.max_tokens) {
    const std::size_t tokens = estimated_tokens(bytes);
    const std::size_t visible = tokens - std::min(tokens, conversation_.counted.reasoning);
    const std::size_t window = share_of(bytes, *most / static_cast<double>(visible + 1));
    const auto beyond_fixed = [fixed](std::size_t size) { return size - std::min(size, fixed); };
    room = std::min(room,
                    std::max(beyond_fixed(share_of(window, kShareThatIsFull)) / 2, beyond_fixed(window) / 4));
  }
  return std::max(room, kLeastRoom);
}

bool Compactor::is_worth_it(CompactionCause cause, std::size_t before, std::size_t after) const {
  // A turn's first compaction also drops the reasoning, whose size only `max_tokens` keeps track of.
  if (cause == CompactionCause::kRefusal) return conversation_.compaction_steps == 0 || after < before;
  return after <= share_of(before, 1 - kLeastSaving) ||
         conversation_.counted.reasoning >= share_of(estimated_tokens(before), kLeastSaving);
}

StepPath Compactor::next_path() const {
  return conversation_.path.compaction(conversation_.compaction_steps + 1);
}

Fingerprint Compactor::fingerprint() const {
  Fingerprint fingerprint = conversation_.fingerprint.before_messages();
  if (conversation_.session != nullptr)
    fingerprint.push_back(part_for_history(conversation_.session->digest));
  return fingerprint;
}

void Compactor::go_on_from(const SessionHistory& history) const {
  if (!history.compaction) return;
  Compaction compaction = *history.compaction;
  whole().summary = abbreviate(summary_in({history.summary}), compaction.summary_bytes());
  if (compaction.summarized_turns > 0)
    compaction.effects = list_effects(task_, conversation_, compaction.effects_bytes());
  apply(std::move(compaction));
}

Admission Compactor::begin(bool only_replays) const {
  StepRequest request{.step = {.path = next_path(),
                               .agent = conversation_.agent.name,
                               .name = "context window",
                               .fingerprint = fingerprint(),
                               .details = CompactionStep()},
                      .only_replays = only_replays};
  return begin_steps(decision_, task_, {task_.attempts}, {&request, 1}).front();
}

Result<bool> Compactor::replay_next() const {
  if (!decision_.run.origin.fork && task_.steps->current(next_path(), StepKind::kCompaction) == nullptr)
    return false;
  const Admission admission = begin(true);
  if (admission.verdict != Admit::kReplay) return false;
  return take(decode_compaction(task_.steps->step(admission.step).end.result->content.text()));
}

Result<bool> Compactor::compact(CompactionCause cause) const {
  const Transcript& shown = conversation_.models.first();
  if (shown.turns.empty()) return false;
  const Compacted* earlier = conversation_.compacted.get();
  const std::size_t bytes = request_bytes(shown);
  // The part of the prompt that a new summary would replace.
  std::size_t summary = earlier != nullptr ? content_bytes(shown.prompt) - content_bytes(earlier->prompt) : 0;
  if (shown.session_turns > 0) summary = content_bytes(shown.prompt) - bytes_of_own_prompt(earlier);
  const std::size_t fixed = opening_bytes(shown) - summary;
  const std::size_t room = room_for(cause, bytes, fixed);
  CompactionPlan plan = plan_compaction(earlier != nullptr ? earlier->turns : shown.turns,
                                        shown.summarized_turns, summary, room);
  // A smaller room each time is what ends a turn's compactions, whatever the summary's true size.
  if (!is_worth_it(cause, bytes, fixed + plan.bytes) ||
      (conversation_.compaction_steps > 0 && room >= earlier->latest.room))
    return false;
  const Admission admission = begin(false);
  if (admission.verdict != Admit::kGo) return false;
  whole();
  Compaction& compaction = plan.compaction;
  compaction.cause = cause;
  compaction.request_bytes = bytes;
  if (compaction.summarized_turns > 0)
    compaction.effects = list_effects(task_, conversation_, compaction.effects_bytes());
  finish_step(decision_, task_, {task_.attempts},
              {.step = admission.step,
               .outcome = StepOutcome::kSucceeded,
               .result = std::make_shared<const ToolResult>(ToolResult{encode_compaction(compaction)})});
  return take(std::move(compaction));
}

Compacted& Compactor::whole() const {
  if (!conversation_.compacted) {
    const Transcript& shown = conversation_.models.first();
    conversation_.compacted = std::make_unique<Compacted>(
        Compacted{.prompt = shown.prompt,
                  .turns = shown.turns,
                  .given_turns = shown.turns.size() + 1 - conversation_.path.position(),
                  .is_of_session = shown.session_turns > 0,
                  .reader = read_back_offer(conversation_.tools).name});
  }
  return *conversation_.compacted;
}

Result<bool> Compactor::take(Compaction compaction) const {
  ++conversation_.compaction_steps;
  if (compaction.summarized_turns <= whole().latest.summarized_turns) {
    apply(std::move(compaction));
    return true;
  }
  return open_summary(std::move(compaction), 0);
}

Result<bool> Compactor::open_summary(Compaction compaction, unsigned halvings) const {
  const AgentDef& agent = conversation_.agent;
  const std::string& model =
      agent.context.summarize_with.empty() ? agent.model : agent.context.summarize_with;
  PERDURE_ASSIGN(std::shared_ptr<Transcript> request, empty_transcript(decision_.run, task_, model));
  ask_for_summary(*request, whole(), compaction, halvings);
  whole().pending = PendingSummary{std::move(compaction), halvings, ModelChain(std::move(request))};
  return true;
}

Result<bool> Compactor::shorten_summary(bool was_paid_for) const {
  const PendingSummary& pending = *whole().pending;
  if (was_paid_for ? pending.halvings >= kHalvingsThatArePaidFor
                   : (pending.compaction.room >> (pending.halvings + 1)) < kLeastRoom / 2)
    return false;
  return open_summary(pending.compaction, pending.halvings + 1);
}

// It leaves out the request's own text, which is shorter each time that a provider refuses it.
Fingerprint Compactor::summary_fingerprint() const {
  Fingerprint parts = fingerprint();
  const JsonArray turns{whole().latest.summarized_turns, whole().pending->compaction.summarized_turns};
  parts.push_back(fingerprint_of_parts({{"summarized turns", turns}}).front());
  return parts;
}

void Compactor::take_summary(const Answer& answer) const {
  ++conversation_.compaction_steps;
  Compaction compaction = std::move(whole().pending->compaction);
  whole().pending.reset();
  whole().summary = abbreviate(summary_in(answer), compaction.summary_bytes());
  apply(std::move(compaction));
}

void Compactor::apply(Compaction compaction) const {
  Compacted& all = whole();
  all.latest = std::move(compaction);
  conversation_.counted.tokens -= std::exchange(conversation_.counted.reasoning, 0);
  std::vector<Turn> turns;
  for (std::size_t i = all.latest.summarized_turns; i < all.turns.size(); ++i)
    turns.push_back(with_short_results(all.turns[i], i + 1, all.latest.shown_bytes(i), all.reader));
  std::vector<ToolOffer> tools = conversation_.tools.offers();
  tools.push_back(read_back_offer(conversation_.tools));
  MessageContent prompt = prompt_with_summary(all);
  // A summary may leave a person's message out.
  for (const auto& [after, message] : conversation_.heard) {
    if (after > all.given_turns && after <= all.latest.summarized_turns) prompt.append(message);
  }
  conversation_.models.show(prompt, tools, all.latest.summarized_turns, std::move(turns));
}

}  // namespace perdure
