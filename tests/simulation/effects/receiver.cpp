#include "tests/simulation/effects/receiver.hpp"

#include <algorithm>

#include "engine/calls/render.hpp"

namespace perdure {
namespace {

using namespace std::chrono_literals;

ToolReply reply_that_says(Delivery delivery) {
  ToolReply reply{delivery, "", {FailureClass::kTransient, errors::kCommandFailed, "it went wrong"}};
  if (delivery == Delivery::kSucceeded) reply.status = 0;
  if (delivery == Delivery::kRefused) reply.status = 199;
  if (delivery == Delivery::kErrored) reply.status = 1;
  return reply;
}

LandedEffect* effect_under(const std::map<std::string, LandedEffect*>& effects, const std::string& key) {
  const auto found = effects.find(key);
  return found == effects.end() ? nullptr : found->second;
}

}  // namespace

LandedEffect* EffectsReceiver::effect_of(const std::string& key) const { return effect_under(by_key_, key); }

LandedEffect* EffectsReceiver::undone_by(const std::string& key) const {
  return effect_under(by_key_of_undo_, key);
}

const LandedEffect* EffectsReceiver::named_in(const Json& result) const {
  const Json* id = json_member(result, "id");
  if (id == nullptr || !id->is_number() || *id == 0) return nullptr;
  return &effects.at(id->to_number<std::size_t>() - 1);
}

const LandedEffect* EffectsReceiver::standing(std::string_view intent) const {
  const auto found = std::ranges::find_if(
      effects, [&](const LandedEffect& each) { return each.intent == intent && !is_gone(each); });
  return found == effects.end() ? nullptr : &*found;
}

EffectsReceiver::Response EffectsReceiver::receive(const ToolCall& call) {
  std::vector<std::string> words;
  for (const Pieces& word : std::get<ProcessTarget>(call.target).argv) words.push_back(show(word));
  if (words.at(0) == "act") return act(call, words);
  if (words[0] == "revert") return revert(call, words);
  if (words[0] == "find") return find(call, words);
  return {reply_that_says(dice_.percent(closed_gates) ? Delivery::kErrored : Delivery::kSucceeded), 10ms};
}

// Only a call whose reply says nothing can land after it, and none lands later than its timeout.
EffectsReceiver::Fate EffectsReceiver::draw_fate(const ToolCall& call, std::string_view what) {
  using enum Delivery;
  const Delivery delivery =
      dice_.percent(faults) ? dice_.one_of({kNotSent, kRefused, kErrored, kUnknown, kUnknown}) : kSucceeded;
  Fate fate{{reply_that_says(delivery), dice_.up_to(dice_.one_of<Duration>({10ms, 10ms, 1s, 1s, 8s}))}};
  const Duration latest = delivery == kUnknown ? kTimeoutOfEffects : fate.response.takes;
  if (delivery == kSucceeded || (delivery >= kErrored && dice_.percent(60)))
    fate.lands_at = now() + (dice_.percent(20) ? latest : dice_.up_to(latest));
  if (delivery == kUnknown && dice_.percent(20)) fate.response.takes = call.timeout.value_or(1h);
  chronicle_.tell("tool   <- {} as {:.6}, which {}, and {} after {}", what, call.idempotency_key,
                  fate.lands_at ? "lands in " + format_duration(*fate.lands_at - now()) : "does not act",
                  names("succeeds", "is not sent", "is refused", "objects", "breaks off",
                        "is cut off")[static_cast<std::size_t>(delivery)],
                  format_duration(fate.response.takes));
  if (vain_checks.erase(call.idempotency_key) > 0 && call.task_id == "@undo")
    chronicle_.count("an undo sent again after its check");
  return fate;
}

EffectsReceiver::Response EffectsReceiver::act(const ToolCall& call, const std::vector<std::string>& words) {
  const EffectsDag& dag = dags_.by_id.at(call.dag->id);
  LandedEffect sent{.id = effects.size() + 1,
                    .key = call.idempotency_key,
                    .who = words.at(2),
                    .task = task_in_file(call.task_id),
                    .input = words.at(5),
                    .traits = dag.traits.at(words.at(1)),
                    .sent_at = now()};
  sent.intent = sent.traits.is_keyed ? fmt::format("{} {} {}", call.dag->id, words[1], words.at(4))
                                     : fmt::format("{}.{}", sent.who, words.at(3));
  if (vain_checks.contains(sent.key)) chronicle_.count("a call sent again after its check");
  LandedEffect* effect = effect_of(sent.key);
  Fate fate =
      draw_fate(call, fmt::format("{} from {}", (effect != nullptr ? *effect : sent).label(), sent.who));
  check_rests_on_nothing_undone(dag, sent);
  check_is_first(sent, effect);
  if (effect == nullptr && fate.lands_at) {
    sent.lands_at = *fate.lands_at;
    effect = by_key_[call.idempotency_key] = &effects.emplace_back(std::move(sent));
  }
  if (effect == nullptr) return fate.response;
  effect->lands_at = std::min(effect->lands_at, fate.lands_at.value_or(Timestamp::max()));
  effect->told_at.reset();
  const Delivery delivery = fate.response.reply.delivery;
  effect->has_broken_off |= delivery == Delivery::kErrored;
  if (delivery == Delivery::kSucceeded) fate.response.reply.output = to_json(JsonObject{{"id", effect->id}});
  if (delivery == Delivery::kSucceeded || delivery == Delivery::kErrored) fate.response.tells_of = effect;
  return fate.response;
}

void EffectsReceiver::check_rests_on_nothing_undone(const EffectsDag& dag, const LandedEffect& sent) const {
  const auto id = parse_json(sent.input);
  const LandedEffect* read = id ? named_in(JsonObject{{"id", *id}}) : nullptr;
  if (read != nullptr) chronicle_.count("a call that reads the result of another");
  // A person who retries or clears a child by itself changes nothing in its parent.
  if (read != nullptr && read->undone_at && (read->who == sent.who || !has_left_its_parent(read->who))) {
    chronicle_.violate(Guarantee::kUndone, "{} was sent with the result of {}, which is undone", sent.intent,
                       read->label());
  }
  for (const std::string& above : dag.above.at(sent.task)) {
    const auto calls = dag.calls.find(above);
    if (calls == dag.calls.end()) continue;
    for (const std::string& name : calls->second) {
      if (standing(fmt::format("{}.{}", sent.who, name)) == nullptr)
        chronicle_.violate(Guarantee::kUndone, "{} was sent, and {} before it does not stand", sent.intent,
                           name);
    }
  }
}

// People here approve no repeat of an effect that stands. They do retry tasks that broke off, and then the
// receiver honours the key. With another input it is another call, which a `key` still holds back.
void EffectsReceiver::check_is_first(const LandedEffect& sent, const LandedEffect* same_key) const {
  if (undone_by(sent.key) != nullptr || (same_key != nullptr && same_key->undone_at))
    return chronicle_.violate(Guarantee::kUndone, "{} has the key of an undo or an undone call", sent.intent);
  const LandedEffect* earlier = standing(sent.intent);
  if (earlier == nullptr) {
    if (std::ranges::count(effects, sent.intent, &LandedEffect::intent) > 0)
      chronicle_.count(sent.traits.is_keyed ? "a key used again after an undo" : "an undone call made again");
    return;
  }
  const bool is_retried = earlier->has_broken_off && was_retried(sent.who);
  if (earlier == same_key && (sent.traits.is_idempotent || is_retried)) return;
  if (is_retried && !sent.traits.is_keyed && sent.input != earlier->input) return;
  chronicle_.violate(sent.traits.is_keyed ? Guarantee::kKey : Guarantee::kOnce,
                     "{} was sent beside {}, under {}", sent.intent, earlier->label(),
                     earlier == same_key ? "its key" : "another key");
}

EffectsReceiver::Response EffectsReceiver::revert(const ToolCall& call,
                                                  const std::vector<std::string>& words) {
  LandedEffect* const effect = effect_of(words.at(1));
  Fate fate = draw_fate(call, "undo of " + (effect != nullptr ? effect->label() : words[1]));
  fate.response.reply.output = "{}";
  if (effect == nullptr || effect->lands_at > now()) {
    chronicle_.violate(Guarantee::kUndo, "the call {:.6} is undone, and has not acted", words[1]);
    return fate.response;
  }
  if (effect->undone_at) chronicle_.violate(Guarantee::kUndo, "{} is undone twice", effect->label());
  if (words.size() > 2 && words[2] != std::to_string(effect->id))
    chronicle_.violate(Guarantee::kUndo, "the undo of {} has the result {}", effect->label(), words[2]);
  if (effect_of(call.idempotency_key) != nullptr || undone_by(call.idempotency_key) != nullptr)
    chronicle_.violate(Guarantee::kUndo, "the undo of {} has no key of its own", effect->label());
  if (effect->traits.undo_needs_approval && !effect->has_approved_undo)
    chronicle_.violate(Guarantee::kApproval, "nobody approved the undo of {}", effect->label());
  on_undo(*effect);
  if (!fate.lands_at) return fate.response;
  effect->undone_at = fate.lands_at;
  by_key_of_undo_[call.idempotency_key] = effect;
  chronicle_.count(std::ranges::count(effect->who, '.') > 0 ? "an undo in a child" : "an undo");
  if (effect->has_broken_off) chronicle_.count("an undo of a call that broke off");
  return fate.response;
}

// It looks at the first moment, when a call is most likely to be on its way still.
EffectsReceiver::Response EffectsReceiver::find(const ToolCall& call, const std::vector<std::string>& words) {
  const std::string& key = words.at(1);
  LandedEffect* const effect = effect_of(key);
  const LandedEffect* const undone = undone_by(key);
  const bool has_run = effect != nullptr ? effect->lands_at <= now() : undone != nullptr && is_gone(*undone);
  const bool is_blind = dice_.percent(blind_checks);
  const std::string_view subject = effect != nullptr ? "a call" : undone != nullptr ? "an undo" : "nothing";
  const std::string finding = is_blind  ? "could not tell"
                              : has_run ? fmt::format("found {}", subject)
                                        : fmt::format("found nothing, with {} on its way", subject);
  chronicle_.tell("tool   <- check of {:.6} from {}, which {}", key, call.task_id, finding);
  chronicle_.count("a check that " + finding);
  vain_checks[key] += is_blind || (!has_run && words.size() > 2) ? 1 : 0;
  Response response{reply_that_says(Delivery::kSucceeded), dice_.up_to(dice_.one_of<Duration>({10ms, 2s}))};
  if (is_blind) {
    response.reply =
        reply_that_says(dice_.one_of({Delivery::kSucceeded, Delivery::kErrored, Delivery::kUnknown}));
    return response;
  }
  const JsonObject result{{"id", effect != nullptr ? effect->id : 0}};
  response.reply.output = to_json(JsonObject{{"ran", has_run}, {"result", has_run ? Json(result) : Json()}});
  if (effect != nullptr && call.task_id != "@undo") {
    effect->told_at.reset();
    if (has_run) response.tells_of = effect;
  }
  return response;
}

Operators::CallId EffectsOperators::call(ToolCall call, LogSink /*log*/,
                                         std::function<void(ToolReply)> done) {
  const EffectsReceiver::Response response = receiver_.receive(call);
  return start(response.takes, [this, response, done = std::move(done)](bool killed) {
    if (killed) return done({Delivery::kUnknown, "", cut_off()});
    if (response.tells_of != nullptr) response.tells_of->told_at = loop().now();
    done(response.reply);
  });
}

}  // namespace perdure
