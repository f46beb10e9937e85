#include "tests/simulation/fickle_model.hpp"

#include <algorithm>

namespace perdure {
namespace {

constexpr std::size_t kTurnsWithCalls = 3;

std::string word_for_guardrails(Dice& dice) {
  const std::string_view word =
      dice.one_of<std::string_view>({kRiskyWord, kRiskyWord, kRiskyWord, kBannedWord});
  return dice.percent(50) ? fmt::format(" {}", word) : "";
}

// So few values that calls often agree, in their arguments or only in their keys.
JsonObject draw_arguments(Dice& habit, Dice& dice, const ToolPlan& tool, WantedCall& wanted) {
  const unsigned order = habit.between(1, 3);
  const int amount = habit.one_of({kLargeAmount / 2, kLargeAmount / 2, kLargeAmount * 2});
  JsonObject arguments{{"order", order}, {"amount", amount}};
  const unsigned slip = dice.below(100);
  if (slip < 10) arguments = JsonObject{{"amount", static_cast<double>(amount)}, {"order", order}};
  if (slip == 10 || slip == 11) arguments.erase("amount");
  if (slip == 12) arguments["amount"] = "plenty";
  if (slip == 13) arguments.erase("order");
  wanted.is_malformed = slip == 12 || (slip == 13 && tool.keyed);
  return arguments;
}

const ToolOffer* offer_of(const Transcript& request, std::string_view program) {
  const auto offer =
      std::ranges::find(request.tools, program, [](const ToolOffer& each) { return stem_of(each.name); });
  return offer == request.tools.end() ? nullptr : &*offer;
}

// An effect that the task has asked for already, in this answer or another, of a tool that is on offer.
const WantedCall* draw_earlier_call(Stage& stage, const Transcript& request, const Utterance& utterance) {
  std::vector<const WantedCall*> made;
  const auto collect = [&](const Utterance& answer) {
    for (const WantedCall& call : answer.calls) {
      if (call.is_effect && offer_of(request, call.program) != nullptr) made.push_back(&call);
    }
  };
  for (const Utterance& answer : stage.evidence.utterances) {
    if (answer.task == utterance.task) collect(answer);
  }
  collect(utterance);
  return made.empty() ? nullptr : stage.dice.among(made);
}

// The call of the turn before that the model was told had failed, or null.
const WantedCall* failed_call(Stage& stage, const Utterance& utterance) {
  const auto turns = stage.evidence.current_answers(utterance.conversation);
  const auto failed = std::ranges::find_if(
      utterance.told, [](const std::string& told) { return mentions(told, "tool_failed"); });
  if (failed == utterance.told.end() || turns.size() < utterance.turn) return nullptr;
  const WantedCall& call = turns[utterance.turn - 1]->calls.at(failed - utterance.told.begin());
  return call.is_effect ? &call : nullptr;
}

// The model may say again what it has said. After a failure it is apt to, with the same or other arguments.
std::optional<WantedCall> draw_repeat(Stage& stage, const Transcript& request, const Utterance& utterance) {
  const WantedCall* failed = utterance.calls.empty() ? failed_call(stage, utterance) : nullptr;
  if (failed != nullptr && stage.dice.percent(70)) {
    WantedCall again = *failed;
    JsonObject arguments = parse_json(again.arguments)->as_object();
    if (stage.dice.percent(60)) arguments["amount"] = stage.dice.between(1, 3);
    again.arguments = canonical_json(arguments);
    return again;
  }
  const WantedCall* earlier =
      stage.dice.percent(stage.climate.repeats) ? draw_earlier_call(stage, request, utterance) : nullptr;
  return earlier == nullptr ? std::nullopt : std::optional(*earlier);
}

void want_call(Stage& stage, Dice& habit, const Transcript& request, Utterance& utterance, Answer& answer) {
  std::string name = habit.among(request.tools).name;
  const std::string tag = fmt::format("{}.{}", utterance.text, answer.calls.size() + 1);
  WantedCall wanted{std::string(stem_of(name))};
  JsonObject arguments;
  if (std::optional<WantedCall> repeat = draw_repeat(stage, request, utterance)) {
    wanted = *std::move(repeat);
    name = offer_of(request, wanted.program)->name;
    arguments = parse_json(wanted.arguments)->as_object();
  } else if (const ToolPlan* tool = stage.evidence.file().tool(name)) {
    arguments = draw_arguments(habit, stage.dice, *tool, wanted);
    wanted.is_effect = tool->effect != ToolEffect::kRead;
    if (!wanted.is_effect) arguments["tag"] = tag;
  } else {
    wanted.inner = fmt::format("{}#{}", utterance.task, tag);
    arguments["input"] = wanted.inner + word_for_guardrails(stage.dice);
  }
  wanted.arguments = canonical_json(arguments);
  const ToolPlan* tool = stage.evidence.file().tool(name);
  wanted.is_duplicate = wanted.is_effect && !tool->keyed && !tool->allows_repeats &&
                        std::ranges::any_of(utterance.calls, [&](const WantedCall& earlier) {
                          return earlier.program == wanted.program && earlier.arguments == wanted.arguments;
                        });
  utterance.calls.push_back(std::move(wanted));
  answer.calls.push_back({"call", name, to_json(arguments)});
}

}  // namespace

Utterance read_request(const Transcript& request) {
  const std::string conversation = request.prompt.text().substr(0, request.prompt.text().find(' '));
  Utterance asked{conversation.substr(0, conversation.find('#')), conversation, request.turns.size()};
  asked.setting = fmt::format("{}|{}", request.instructions, request.prompt.text());
  for (const ToolOffer& tool : request.tools) asked.setting.append("|").append(tool.name);
  if (request.turns.empty()) return asked;
  for (const auto& result : request.turns.back().results) asked.told.push_back(result->content.text());
  return asked;
}

Answer improvise_answer(Stage& stage, Utterance utterance, const Transcript& request) {
  Evidence& evidence = stage.evidence;
  const auto agent = std::uint64_t{static_cast<unsigned char>(request.instructions.at(1))};
  Dice habit(stage.dice.percent(stage.climate.whims) ? stage.dice.roll()
                                                     : (stage.seed << 16) + (agent << 8) + utterance.turn);
  utterance.text = fmt::format("answer{}", evidence.utterances.size() + 1);
  Answer answer;
  const bool is_inner = utterance.conversation != utterance.task;
  const unsigned eagerness =
      failed_call(stage, utterance) != nullptr ? 90 : (is_inner ? 70 : 95) >> utterance.turn;
  if (utterance.turn < kTurnsWithCalls && habit.percent(eagerness)) {
    for (int calls = habit.one_of({1, 1, 2, 2, 3}); calls > 0; --calls)
      want_call(stage, habit, request, utterance, answer);
  } else {
    utterance.text += word_for_guardrails(stage.dice);
    utterance.is_invalid = request.output_schema != nullptr && stage.dice.percent(40);
    if (request.output_schema != nullptr && !utterance.is_invalid)
      utterance.text = to_json(JsonObject{{"text", utterance.text}});
  }
  answer.text = utterance.text;
  utterance.given_at = evidence.tick();
  Utterance& given = evidence.utterances.emplace_back(std::move(utterance));
  for (WantedCall& call : given.calls)
    call.left_overs = stage.checker.calls.left_overs(given.task, call.program);
  if (given.calls.size() > 1) stage.chronicle.count("an answer with parallel calls");
  return answer;
}

}  // namespace perdure
