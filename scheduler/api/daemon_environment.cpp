#include "scheduler/api/daemon_environment.hpp"

#include <fmt/core.h>

#include <utility>

#include "engine/base/masked_text.hpp"
#include "operators/secrets/mask.hpp"
#include "operators/secrets/settings.hpp"
#include "scheduler/api/handlers.hpp"
#include "scheduler/http/error_json.hpp"

namespace perdure {
namespace {

constexpr const char* kEnvironmentQuestionTopic = "environment";
constexpr const char* kEnvironmentAnswerTopic = "environment_read";
// The members of requests that hold people's own text.
constexpr auto kMaskedMembers = names("params", "note", "by", "output", "arguments");

struct RequestedDags {
  std::vector<std::shared_ptr<const Dag>> dags;  // None if the request concerns no run.
  bool reads_settings = false;                   // Those of the last one.
};

// Paths begin with api/v1.
Result<RequestedDags> dags_of_request(Service& service, const ApiRequest& request, const Json& body) {
  const std::vector<std::string>& path = request.path;
  const bool is_backfill = path[2] == "dags" && path.back() == "backfill";
  if (is_backfill || (path[2] == "runs" && path.size() == 3)) {
    const Json* file = json_member(body, "file");
    PERDURE_ASSIGN(auto dag, file != nullptr && file->is_object()
                                 ? submitted_dag(service.runtime.reader(), *file)
                                 : service.catalog.find(is_backfill ? path[3] : json_text(body, "dag")));
    return RequestedDags{{std::move(dag)}, true};
  }
  RequestedDags requested;
  const auto interrupt = path[2] == "interrupts" ? parse_interrupt_id(path[3]) : std::nullopt;
  if (path[2] != "runs" && !interrupt) return requested;
  PERDURE_ASSIGN(const auto run, service.runtime.reader().snapshot(interrupt ? interrupt->first : path[3]));
  for (const Definition& definition : run->definitions) requested.dags.push_back(definition.dag);
  requested.reads_settings = path.back() == "clear";
  if (requested.reads_settings) {
    PERDURE_ASSIGN(requested.dags.emplace_back(), file_as_it_is_now(service, *run));
  }
  return requested;
}

JsonObject question_about(const RequestedDags& requested) {
  JsonArray secrets;
  JsonArray api_keys;
  for (const auto& dag : requested.dags) {
    secrets.insert(secrets.end(), dag->secret_names.secrets.begin(), dag->secret_names.secrets.end());
    api_keys.insert(api_keys.end(), dag->secret_names.api_keys.begin(), dag->secret_names.api_keys.end());
  }
  JsonObject settings;
  for (const auto& [name, is_needed] : requested.dags.back()->secret_names.settings)
    settings[name] = is_needed;
  return {{"secrets", std::move(secrets)},
          {"api_keys", std::move(api_keys)},
          {"settings", std::move(settings)},
          {"reads_settings", requested.reads_settings}};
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

DaemonEnvironment::DaemonEnvironment(Service& service, Forwarder::Serve pass_on)
    : service_(service), peers_(*service.runtime.peers()), pass_on_(std::move(pass_on)) {
  peers_.on({kEnvironmentQuestionTopic}, [this](const std::string& notice) { answer(notice); });
  peers_.on({kEnvironmentAnswerTopic}, [this](const std::string& notice) { take_answer(notice); });
  peers_.on({topics::kBeat}, [this](const std::string&) { ask_again(); });
}

void DaemonEnvironment::consult(AdmittedRequest admitted) {
  const ApiRequest& request = admitted.request;
  if (service_.is_daemon || request.method != "POST" || !peers_.has_daemon()) return pass_on_(admitted);
  // What cannot be read here, its handler refuses.
  auto body = parse_request_body(request.body.empty() ? "{}" : request.body);
  if (!body) return pass_on_(admitted);
  JsonObject members;
  for (const std::string_view name : kMaskedMembers) {
    const Json* value = body->if_contains(name);
    if (value != nullptr && *value != JsonObject()) members[name] = *value;
  }
  const auto requested = dags_of_request(service_, request, *body);
  if (!requested || requested->dags.empty()) return pass_on_(admitted);
  const bool has_settings =
      requested->reads_settings && !requested->dags.back()->secret_names.settings.empty();
  if (members.empty() && !has_settings) return pass_on_(admitted);
  const std::string number = std::to_string(++asked_);
  JsonObject question = question_about(*requested);
  question["members"] = std::move(members);
  question["from"] = peers_.self();
  question["number"] = number;
  ask_daemons(questions_[number] = {std::move(admitted), *std::move(body), to_json(question)});
}

void DaemonEnvironment::ask_daemons(const Question& question) {
  for (const Member& member : peers_.members()) {
    if (member.kind == MemberKind::kDaemon)
      peers_.tell(member.id, kEnvironmentQuestionTopic, question.notice);
  }
}

void DaemonEnvironment::ask_again() {
  if (peers_.has_daemon()) {
    for (const auto& [number, question] : questions_) ask_daemons(question);
  } else {
    for (const auto& [number, question] : std::exchange(questions_, {})) pass_on_(question.admitted);
  }
}

void DaemonEnvironment::answer(const std::string& notice) {
  const std::optional<JsonObject> question = read_environment_notice(notice);
  if (!question) return;
  auto answered = answer_to_question(*question, *service_.runtime.environment().snapshot());
  JsonObject reply = answered ? *std::move(answered) : JsonObject{{"error", json_of_error(answered.error())}};
  reply["number"] = question->at("number");
  peers_.tell(question->at("from").to_number<MemberId>(), kEnvironmentAnswerTopic, to_json(reply));
}

void DaemonEnvironment::take_answer(const std::string& notice) {
  const std::optional<JsonObject> reply = read_environment_notice(notice);
  auto node =
      reply ? questions_.extract(json_to_text(reply->at("number"))) : decltype(questions_)::node_type();
  if (!node) return;
  Question& question = node.mapped();
  if (const Json* error = reply->if_contains("error")) {
    question.admitted.responder->send(
        refusal({std::string(json_text(*error, "type")), std::string(json_text(*error, "message"))}));
    return;
  }
  for (const auto& member : reply->at("members").as_object()) question.body[member.key()] = member.value();
  question.admitted.request.body = to_json(question.body);
  adopt_settings(service_.runtime.environment(), reply->at("settings").as_object());
  pass_on_(question.admitted);
}

void DaemonEnvironment::give_up() {
  for (const auto& [number, question] : std::exchange(questions_, {})) {
    question.admitted.responder->send(refusal(
        {errors::kStoreBusy, "this process is stopping and has done nothing; send the request again"}));
  }
}

}  // namespace perdure
