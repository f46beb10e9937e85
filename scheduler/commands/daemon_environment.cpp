#include "scheduler/commands/daemon_environment.hpp"

#include <fmt/core.h>

#include <utility>

#include "engine/base/masked_text.hpp"
#include "operators/secrets/mask.hpp"
#include "operators/secrets/settings.hpp"
#include "scheduler/http/error_json.hpp"

namespace perdure {
namespace {

constexpr const char* kEnvironmentQuestionTopic = "environment";
constexpr const char* kEnvironmentAnswerTopic = "environment_read";

JsonObject question_about(const DagList& dags, bool reads_settings) {
  JsonArray secrets;
  JsonArray api_keys;
  for (const auto& dag : dags) {
    secrets.insert(secrets.end(), dag->secret_names.secrets.begin(), dag->secret_names.secrets.end());
    api_keys.insert(api_keys.end(), dag->secret_names.api_keys.begin(), dag->secret_names.api_keys.end());
  }
  JsonObject settings;
  for (const auto& [name, is_needed] : dags.back()->secret_names.settings) settings[name] = is_needed;
  return {{"secrets", std::move(secrets)},
          {"api_keys", std::move(api_keys)},
          {"settings", std::move(settings)},
          {"reads_settings", reads_settings}};
}

// Notices come from this same code, in another process.
Result<JsonObject> answer_to_question(const JsonObject& question, const Environment::Variables& variables) {
  SecretNames names;
  for (const Json& name : question.at("secrets").as_array()) names.secrets.push_back(json_to_text(name));
  for (const Json& name : question.at("api_keys").as_array()) names.api_keys.push_back(json_to_text(name));
  for (const auto& setting : question.at("settings").as_object())
    names.settings.emplace(setting.key(), setting.value() == true);
  const SecretMask mask(names, variables);
  JsonObject members;
  for (const auto& member : question.at("members").as_object()) {
    const std::string text = mask.apply_to_json_text(to_json(member.value()));
    auto masked = parse_json(text, Limits::kValueNesting);
    if (!masked) {
      return Error{
          errors::kUsage,
          fmt::format("\"{}\" holds the value of {} as a number, and would be stored; leave it out",
                      std::string_view(member.key()), masked_variable_in(text).value_or("a secret"))};
    }
    members[member.key()] = *std::move(masked);
  }
  JsonObject settings;
  if (question.at("reads_settings") == true) {
    PERDURE_ASSIGN(settings, read_settings(names, variables));
    for (const auto& setting : names.settings) settings.emplace(setting.first, nullptr);  // If it is not set.
  }
  return JsonObject{{"members", std::move(members)}, {"settings", std::move(settings)}};
}

void adopt_settings(Environment& environment, const JsonObject& settings) {
  Environment::Variables variables = *environment.snapshot();
  for (const auto& setting : settings) {
    variables.erase(std::string(setting.key()));
    if (!setting.value().is_null()) variables.emplace(setting.key(), json_to_text(setting.value()));
  }
  environment.replace(std::move(variables));
}

// Deep enough for any request's body inside it.
std::optional<JsonObject> read_environment_notice(const std::string& notice) {
  auto value = parse_json(notice, 2 * Limits::kValueNesting);
  return value && value->is_object() ? std::optional(std::move(value->get_object())) : std::nullopt;
}

}  // namespace

DaemonEnvironment::DaemonEnvironment(Runtime& runtime, const HostMode& mode, RequestReads& reads,
                                     const DagFiles& files)
    : environment_(runtime.environment()),
      coordinator_(runtime.coordinator()),
      mode_(mode),
      reads_(reads),
      files_(files) {
  coordinator_.on({kEnvironmentQuestionTopic}, [this](const std::string& notice) { answer(notice); });
  coordinator_.on({kEnvironmentAnswerTopic}, [this](const std::string& notice) { take_answer(notice); });
  coordinator_.on({topics::kHeartbeat}, [this](const std::string&) { ask_again(); });
}

void DaemonEnvironment::consult(RunCommand command, Done done) {
  if (mode_.is_daemon || !coordinator_.has_daemon()) return done(std::move(command));
  if (const auto* start = std::get_if<StartCommand>(&command.action)) {
    const DagList dags{start->dag};
    return ask_about({std::move(command), std::move(done)}, dags, true);
  }
  const auto* reopening = std::get_if<ReopenCommand>(&command.action);
  const bool is_clear =
      (reopening != nullptr && reopening->is_clear) || std::holds_alternative<UndoCommand>(command.action);
  if (!is_clear && user_text_of(command.action).empty()) return done(std::move(command));
  const std::string run_id = command.run_id;
  const Question question{std::move(command), std::move(done)};
  reads_.request_about(run_id, read_dags_of, [this, question, is_clear](const Result<DagList>& dags) {
    if (!dags) return question.done(dags.error());
    if (!is_clear) return ask_about(question, *dags, false);
    files_.read_again(*dags->back(), [this, question](const CurrentFile& file) {
      // The executor says what is wrong with the file.
      if (!file.dag) return question.done(question.command);
      ask_about(question, {*file.dag}, true);
    });
  });
}

void DaemonEnvironment::ask_about(Question question, const DagList& dags, bool reads_settings) {
  JsonObject members = user_text_of(question.command.action);
  const bool has_settings = reads_settings && !dags.back()->secret_names.settings.empty();
  if (members.empty() && !has_settings) return question.done(std::move(question.command));
  const std::string number = std::to_string(++asked_);
  JsonObject notice = question_about(dags, reads_settings);
  notice["members"] = std::move(members);
  notice["from"] = coordinator_.self();
  notice["number"] = number;
  question.notice = to_json(notice);
  ask_daemons(questions_[number] = std::move(question));
}

void DaemonEnvironment::ask_daemons(const Question& question) {
  for (const Member& member : coordinator_.members()) {
    if (member.kind == MemberKind::kDaemon)
      coordinator_.tell(member.id, kEnvironmentQuestionTopic, question.notice);
  }
}

void DaemonEnvironment::ask_again() {
  if (coordinator_.has_daemon()) {
    for (const auto& [number, question] : questions_) ask_daemons(question);
  } else {
    for (const auto& [number, question] : std::exchange(questions_, {})) question.done(question.command);
  }
}

void DaemonEnvironment::answer(const std::string& notice) {
  const std::optional<JsonObject> question = read_environment_notice(notice);
  if (!question) return;
  auto answered = answer_to_question(*question, *environment_.snapshot());
  JsonObject reply = answered ? *std::move(answered) : JsonObject{{"error", json_of_error(answered.error())}};
  reply["number"] = question->at("number");
  coordinator_.tell(question->at("from").to_number<MemberId>(), kEnvironmentAnswerTopic, to_json(reply));
}

void DaemonEnvironment::take_answer(const std::string& notice) {
  const std::optional<JsonObject> reply = read_environment_notice(notice);
  auto node =
      reply ? questions_.extract(json_to_text(reply->at("number"))) : decltype(questions_)::node_type();
  if (!node) return;
  Question& question = node.mapped();
  if (const Json* error = reply->if_contains("error")) {
    question.done(Error{std::string(json_text(*error, "type")), std::string(json_text(*error, "message"))});
    return;
  }
  set_user_text(question.command.action, reply->at("members").as_object());
  adopt_settings(environment_, reply->at("settings").as_object());
  question.done(std::move(question.command));
}

void DaemonEnvironment::give_up() {
  for (const auto& [number, question] : std::exchange(questions_, {})) {
    question.done(
        Error{errors::kStoreBusy, "this process is stopping and has done nothing; send the request again"});
  }
}

}  // namespace perdure
