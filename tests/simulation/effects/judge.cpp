#include "tests/simulation/effects/judge.hpp"

#include <algorithm>

namespace perdure {
namespace {

bool is_within(std::string_view who, std::string_view top) {
  return who == top || (who.starts_with(top) && who[top.size()] == '.');
}

std::string top_of(const std::string& who) { return who.substr(0, who.find('.')); }

// The task of the run `top` that the effect comes from, perhaps through a child.
std::string branch_of(const LandedEffect& effect, const std::string& top) {
  return effect.who == top ? effect.task : task_in_file(effect.who.substr(top.size() + 1));
}

bool offers(const Json& interrupt, std::string_view word) {
  const Json* schema = json_member(interrupt, "schema");
  return schema != nullptr && std::ranges::count(schema->at("enum").as_array(), Json(word)) > 0;
}

}  // namespace

EffectsJudge::EffectsJudge(const EffectsDags& dags, EffectsReceiver& receiver, RunWatch& watch,
                           Onlooker& onlooker, Chronicle& chronicle)
    : dags_(dags), receiver_(receiver), watch_(watch), onlooker_(onlooker), chronicle_(chronicle) {
  watch.on_update = [this](const WatchedRun& run) { on_update(run); };
  receiver.was_retried = [this](const std::string& who) { return was_sent(who, {"retry", "clear"}); };
  receiver.has_left_its_parent = [this](const std::string& who) { return has_left(who, top_of(who)); };
  receiver.on_undo = [this](const LandedEffect& effect) {
    check_order(effect);
    check_reuse(effect);
  };
}

void EffectsJudge::note_command(const std::string& who, std::string_view verb) {
  notes_[who].commands.emplace(verb);
}

AskedCall EffectsJudge::call_behind(const Json& interrupt) const {
  JsonObject place = interrupt.as_object();
  if (json_text(interrupt, "task") == "@undo") {
    const Json journal = onlooker_.journal(fmt::format("{}/@undo", json_text(interrupt, "run_id")));
    const Json& about = journal.at("steps").at(place.at("step").to_number<std::size_t>() - 1).at("arguments");
    place["task"] = about.at("task");
    place["step"] = about.at("step");
  }
  AskedCall call{std::string(place.at("task").as_string()), onlooker_.idempotency_key_of(place)};
  const auto& traits = dags_.by_id.find(json_text(interrupt, "dag"))->second.traits;
  if (const auto found = traits.find(json_text(interrupt, "tool")); found != traits.end())
    call.traits = &found->second;
  call.effect = receiver_.effect_of(call.key);
  return call;
}

void EffectsJudge::on_update(const WatchedRun& run) {
  Notes& notes = notes_[run.who];
  auto closed = std::exchange(notes.open, {});
  bool has_other_interrupt = false;
  for (const Json& interrupt : run.status.at("interrupts").as_array()) {
    const std::string id(json_text(interrupt, "id"));
    notes.open.emplace(id, interrupt);
    if (closed.erase(id) == 0) check_had_to_ask(run, interrupt);
    has_other_interrupt |= json_text(interrupt, "task") != "@undo";
  }
  for (const auto& each : closed) take_answer(run, each.second);
  const Json* undo = json_member(run.status, "undo");
  if (!std::exchange(notes.has_undo, undo != nullptr) && undo != nullptr &&
      json_text(*undo, "cause") == "failure") {
    chronicle_.count(json_member(run.status, "failure") != nullptr ? "an undo after a timeout"
                                                                   : "an undo after a failure");
    if (!run.endings.empty()) ++watch_.reopenings[run.who];
    if (has_other_interrupt)
      chronicle_.violate(Guarantee::kConsent, "{} is undone while it has an open interrupt", run.who);
  }
  if (undo != nullptr) {
    const std::string_view only = json_text(*undo, "task");
    notes.undoes_one_task |= !only.empty();
    notes.undoes_one_instance |= only.size() > task_in_file(only).size();
    notes.undoes_its_failure = json_text(*undo, "cause") == "failure";
  }
  if (!run.has_ended()) return;
  notes.undoes_one_task = notes.undoes_one_instance = notes.undoes_its_failure = false;
  if (run.state() == "success") notes.has_given_output = true;
  if (undo != nullptr && json_text(*undo, "cause") != "failure") notes.has_given_output = false;
  check_ending(run);
}

void EffectsJudge::check_had_to_ask(const WatchedRun& run, const Json& interrupt) const {
  chronicle_.tell("store     {} asks {}: {}", run.who, json_text(interrupt, "id"),
                  json_text(interrupt, "reason"));
  const bool is_unknown = json_text(interrupt, "kind") == "outcome_unknown";
  if (!is_unknown && !offers(interrupt, "ran")) return;
  const AskedCall call = call_behind(interrupt);
  const bool is_of_undo = is_unknown && json_text(interrupt, "task") == "@undo";
  if (call.traits == nullptr || !(is_of_undo ? call.traits->undo_has_check : call.traits->has_check)) return;
  if (receiver_.vain_checks[is_of_undo ? onlooker_.idempotency_key_of(interrupt) : call.key] >=
      kTriesOfChecks)
    return chronicle_.count("a person asked after a check");
  if (was_sent(run.who, {"cancel"})) return chronicle_.count("a check cut short by a cancel");
  chronicle_.violate(Guarantee::kCheck, "{} asks {}, though its check could tell", run.who,
                     json_text(interrupt, "id"));
}

// A person's word counts from the commit that takes it, and so does what they say they have done by hand.
void EffectsJudge::take_answer(const WatchedRun& run, const Json& interrupt) {
  const AskedCall call = call_behind(interrupt);
  if (json_text(interrupt, "task") != "@undo") {
    if (call.effect != nullptr && json_text(interrupt, "kind") == "outcome_unknown")
      call.effect->told_at = chronicle_.clock->now();
    return;
  }
  const Json journal = onlooker_.journal(run.id + "/@undo");
  const auto closed = std::ranges::find(journal.at("interrupts").as_array(), interrupt.at("id"),
                                        [](const Json& each) { return each.at("id"); });
  const std::string_view word = json_text(closed->at("answer"), "value");
  if (!word.empty()) chronicle_.count(fmt::format("an undo was told: {}", word));
  if (call.traits == nullptr && word == "keep") notes_[run.who].kept_children.insert(task_in_file(call.task));
  if (call.effect == nullptr) return;
  call.effect->may_stand |= word == "keep";
  call.effect->may_be_taken_from_others |= word == "undo" || word == "undone";
  call.effect->has_approved_undo |= json_text(closed->at("answer"), "resolution") == "approved";
  if (word == "undone" && !call.effect->undone_at) call.effect->undone_at = chronicle_.clock->now();
}

void EffectsJudge::check_order(const LandedEffect& undone) const {
  for (const LandedEffect& other : receiver_.effects) {
    if (!must_be_undone_first(other, undone)) continue;
    if (receiver_.is_gone(other)) {
      chronicle_.count(other.who == undone.who ? "an undo after that of a later call"
                                               : "an undo after that of a later call in another run");
    } else if (is_let_stand(other)) {
      chronicle_.count("an undo past an effect that may stand");
    } else {
      chronicle_.violate(
          other.traits.undo == EffectTraits::Undo::kSent ? Guarantee::kUndoOrder : Guarantee::kConsent,
          "{} is undone while the later {} stands", undone.label(), other.label());
    }
  }
}

// Calls that overlapped may be undone in either order. A child is undone as a whole, so what it does when it
// is retried or cleared may have to wait for its turn.
bool EffectsJudge::must_be_undone_first(const LandedEffect& later, const LandedEffect& earlier) const {
  if (!earlier.told_at || later.sent_at <= *earlier.told_at) return false;
  std::string top = earlier.who;
  while (!top.empty() && !is_within(later.who, top)) top = parent_of(top);
  if (top.empty()) return false;
  const bool is_whole = !notes_of(top).undoes_one_task;
  if (later.who == earlier.who)
    return is_whole || (later.task == earlier.task && !notes_of(top).undoes_one_instance);
  if (undoes_itself(earlier.who, top)) return false;
  const EffectsDag& dag = dags_.by_id.at(watch_.find(top)->dag);
  return is_whole && dag.above.at(branch_of(later, top)).contains(branch_of(earlier, top)) &&
         !has_left(later.who, top) && !has_left(earlier.who, top) &&
         (later.who == top || !was_sent(top, {"retry", "clear"}));
}

bool EffectsJudge::undoes_itself(std::string who, const std::string& top) const {
  for (; who != top; who = parent_of(who)) {
    const Notes& notes = notes_of(who);
    const bool was_asked = notes.commands.contains("undo") || notes.commands.contains("cancel --undo");
    if ((notes.undoes_its_failure || was_asked) && !notes.has_given_output) return true;
  }
  return false;
}

void EffectsJudge::check_reuse(const LandedEffect& undone) const {
  if (!undone.traits.is_keyed) return;
  for (const auto& [who, run] : watch_.runs) {
    if (who == undone.who || !undone.intent.starts_with(run.dag)) continue;
    for (const Json& journal : journals_of(run)) {
      for (const Json& step : journal.at("steps").as_array()) {
        if (effect_in_result(step) != &undone || json_text(step, "status") == "superseded") continue;
        chronicle_.count("an undo of a result that another run has reused");
        if (!undone.may_be_taken_from_others)
          chronicle_.violate(Guarantee::kConsent, "{} is undone unasked, and {} has reused it",
                             undone.label(), who);
      }
    }
  }
}

void EffectsJudge::check_ending(const WatchedRun& run) const {
  std::set<const LandedEffect*> listed;
  for (const Json& journal : journals_of(run)) {
    check_ledger(run, journal, listed);
    check_results(run, journal);
  }
  bool has_undone_effect = false;
  for (const LandedEffect& effect : receiver_.effects) {
    if (effect.who != run.who) continue;
    has_undone_effect |= effect.undone_at.has_value();
    if (!listed.contains(&effect))
      chronicle_.violate(Guarantee::kLedger, "{} is in no ledger", effect.label());
  }
  check_undo_is_whole(run);
  if (run.state() != "success") return;
  if (has_undone_effect) chronicle_.count("a success after an undo");
  for (const auto& [task, calls] : dags_.by_id.at(run.dag).calls) {
    for (const std::string& name : calls) {
      if (receiver_.standing(fmt::format("{}.{}", run.who, name)) == nullptr)
        chronicle_.violate(Guarantee::kUndone, "{} has succeeded, and {} does not stand", run.who, name);
    }
  }
  for (const Json& task : run.status.at("tasks").as_array()) {
    const LandedEffect* effect = receiver_.named_in(task.at("output"));
    if (effect != nullptr && effect->undone_at && !has_left(effect->who, run.who))
      chronicle_.violate(Guarantee::kUndone, "{} has succeeded with the output of {}", run.who,
                         effect->label());
  }
  for (const auto& [who, child] : watch_.runs) {
    // A model may have been told of a child's failure, and gone on.
    const bool is_tasks_own = parent_of(who) == run.who && who.find('c', run.who.size()) == std::string::npos;
    if (is_tasks_own && child.state() != "success" && !has_left(who, run.who))
      chronicle_.violate(Guarantee::kUndone, "{} has succeeded, and its child {} has not", run.who, who);
  }
}

void EffectsJudge::check_ledger(const WatchedRun& run, const Json& journal,
                                std::set<const LandedEffect*>& listed) const {
  for (const Json& entry : journal.at("effects").as_array()) {
    const Json& first = journal.at("steps").at(entry.at("step").to_number<std::size_t>() - 1);
    if (json_member(first, "waits_for") != nullptr) continue;
    const JsonObject place{{"run_id", run.id}, {"task", journal.at("task")}, {"step", entry.at("step")}};
    const LandedEffect* effect = receiver_.effect_of(onlooker_.idempotency_key_of(place));
    listed.insert(effect);
    const std::string_view state = json_text(entry, "state");
    const std::string_view truth = effect == nullptr                  ? "none"
                                   : receiver_.is_on_its_way(*effect) ? "on its way"
                                   : effect->undone_at                ? "undone"
                                                                      : "done";
    const bool is_in_doubt = state == "unknown" || state == "failed";
    const bool agrees = state == "undoing" ? effect != nullptr
                        : is_in_doubt      ? effect == nullptr || !effect->undone_at
                                           : state == truth;
    chronicle_.count(fmt::format("a ledger that says {}", state));
    if (agrees) continue;
    chronicle_.violate(Guarantee::kLedger, "step {} of {} in {} is {} in its ledger, and {} at the receiver",
                       to_json(entry.at("step")), json_text(journal, "task"), run.who, state, truth);
  }
}

void EffectsJudge::check_results(const WatchedRun& run, const Json& journal) const {
  for (const Json& step : journal.at("steps").as_array()) {
    const LandedEffect* effect = effect_in_result(step);
    if (effect == nullptr || (effect->who != run.who && has_left(effect->who, run.who))) continue;
    const bool is_reuse =
        json_member(step, "reused_from") != nullptr || json_member(step, "reuses") != nullptr;
    if (is_reuse)
      chronicle_.count(effect->who == run.who ? "a result reused" : "a result reused from another run");
    if (!effect->undone_at) continue;
    if (is_reuse && time_in(step, "started_at") > *effect->undone_at)
      chronicle_.violate(Guarantee::kUndone, "{} has reused {} after its undo", run.who, effect->label());
    const bool is_left_alone = effect->who != run.who && effect->may_be_taken_from_others;
    if (run.state() == "success" && json_text(step, "status") != "superseded" && !is_left_alone)
      chronicle_.violate(Guarantee::kUndone, "{} has succeeded with the result of {}", run.who,
                         effect->label());
  }
}

void EffectsJudge::check_undo_is_whole(const WatchedRun& run) const {
  const Json* undo = json_member(run.status, "undo");
  if (undo == nullptr) return;
  chronicle_.count(fmt::format("an undo that is {}", json_text(*undo, "state")));
  if (json_text(*undo, "state") != "done") return;
  const std::string_view only = json_text(*undo, "task");
  if (!only.empty()) chronicle_.count("an undo of one task");
  if (only.size() > task_in_file(only).size()) return;  // It names an instance.
  for (const LandedEffect& effect : receiver_.effects) {
    if (!is_within(effect.who, run.who) || has_left(effect.who, run.who)) continue;
    if (!only.empty() && branch_of(effect, run.who) != only) continue;
    if (!receiver_.is_gone(effect) && !is_let_stand(effect))
      chronicle_.violate(Guarantee::kConsent, "the undo of {} is done, and {} stands", run.who,
                         effect.label());
  }
}

std::vector<Json> EffectsJudge::journals_of(const WatchedRun& run) const {
  std::vector<Json> journals;
  for (const Json& task : run.status.at("tasks").as_array()) {
    if (task.at("attempts") != 0 && json_text(task, "id") != "@undo")
      journals.push_back(onlooker_.journal(fmt::format("{}/{}", run.id, json_text(task, "id"))));
  }
  return journals;
}

const LandedEffect* EffectsJudge::effect_in_result(const Json& step) const {
  const auto result = parse_json(json_text(step, "result"));
  return result ? receiver_.named_in(*result) : nullptr;
}

const EffectsJudge::Notes& EffectsJudge::notes_of(const std::string& who) const { return notes_.at(who); }

bool EffectsJudge::was_sent(std::string who, std::initializer_list<std::string_view> verbs,
                            const std::string& top) const {
  for (; !who.empty() && who != top; who = parent_of(who)) {
    const auto& commands = notes_of(who).commands;
    if (std::ranges::any_of(verbs, [&](std::string_view verb) { return commands.contains(verb); }))
      return true;
  }
  return false;
}

bool EffectsJudge::has_left(const std::string& who, const std::string& top) const {
  return is_within(who, top) && was_sent(who, {"retry", "clear"}, top);
}

bool EffectsJudge::is_let_stand(const LandedEffect& effect) const {
  for (std::string top = parent_of(effect.who); !top.empty(); top = parent_of(top)) {
    if (notes_of(top).kept_children.contains(branch_of(effect, top))) return true;
  }
  return effect.may_stand || effect.traits.undo == EffectTraits::Undo::kKeep;
}

}  // namespace perdure
