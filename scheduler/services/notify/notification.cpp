#include "scheduler/services/notify/notification.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/base/digest.hpp"
#include "engine/base/masked_text.hpp"
#include "engine/calls/render.hpp"
#include "engine/replay/fingerprint.hpp"
#include "engine/state/task_scope.hpp"
#include "journal/record_codec.hpp"
#include "scheduler/http/error_json.hpp"
#include "scheduler/runtime/task_actor.hpp"
#include "scheduler/runtime/trigger_actor.hpp"
#include "scheduler/views/json_values.hpp"

namespace perdure {
namespace {

std::string short_digest(const std::string& text) {
  const Digest digest = sha256({text});
  return to_hex(std::span(digest).first(16));
}

// A receiver is a URL or a command as the file spells it, so that events' data in it does not make each one
// new. The rendered host counts too, since a param may choose it.
std::string receiver_of(const Dag& dag, const TargetDef& definition, const Target& target) {
  if (const auto* request = std::get_if<HttpDef>(&definition)) {
    const std::string url = show(std::get<HttpTarget>(target).url);
    const std::size_t host_end = url.find_first_of("/?", std::string_view("https://").size());
    return short_digest(url.substr(0, host_end) + '\n' + spelling_of(request->url));
  }
  std::string command = dag.source.path.substr(0, dag.source.path.rfind('/'));
  for (const Template& word : std::get<ProcessDef>(definition).argv)
    command.append("\n").append(spelling_of(word));
  return short_digest(command);
}

Json without_markers(const Json& value) {
  if (value.is_string()) return Json(with_bare_markers(value.get_string()));
  if (const JsonArray* items = value.if_array()) {
    JsonArray bare;
    for (const Json& item : *items) bare.push_back(without_markers(item));
    return Json(std::move(bare));
  }
  if (!value.is_object()) return value;
  JsonObject bare;
  for (const auto& member : value.get_object())
    bare[with_bare_markers(member.key())] = without_markers(member.value());
  return Json(std::move(bare));
}

// An event is a report, so it may show markers. From anywhere else one would reach the receiver as data. So
// the templates must first render strictly, with an event that has none.
Result<Target> render_with_event(const TargetDef& definition, const Run& run, const Json& event) {
  const Definition& latest = run.definitions.back();
  JsonObject own{{"event", event}, {"params", latest.params}, {"env", latest.env}};
  const TaskScope tasks(run, run.tasks.front(), kLatest);
  const WiderScope scope(tasks, own);
  if (!masked_variable_within(event)) return render_target(definition, scope, &event);
  own["event"] = without_markers(event);
  PERDURE_TRY(render_target(definition, scope, &own.at("event")));
  own["event"] = event;
  return render_target(definition, ShownScope(scope), &event);
}

void render_into(Notification& notification, const Run& run, std::size_t entry, const Json& event) {
  const Definition& latest = run.definitions.back();
  const TargetDef& definition = latest.dag->notify[entry].target;
  Result<Target> target = render_with_event(definition, run, event);
  if (!target) notification.template_error = in_key(fmt::format("notify[{}]", entry), target.error());
  if (const auto* request = std::get_if<HttpDef>(&definition);
      !target && request != nullptr && request->body) {
    target = render_with_event(HttpDef{request->method, request->url, request->headers}, run, event);
  }
  if (!target) {
    notification.state = NotificationState::kAbandoned;
    return;
  }
  notification.receiver = receiver_of(*latest.dag, definition, *target);
  notification.target = *parse_json(encode_target(*target));
}

Json error_or_null(const std::optional<Error>& error) { return error ? Json(json_of_error(*error)) : Json(); }

// Reads the members of a stored notification. What is absent is empty.
struct StoredMembers {
  const Json& stored;

  Json any(std::string_view key) const {
    const Json* member = json_member(stored, key);
    return member != nullptr ? *member : Json();
  }
  std::string text(std::string_view key) const { return std::string(json_text(stored, key)); }
  std::int64_t number(std::string_view key) const {
    const Json value = any(key);
    return value.is_int64() ? value.get_int64() : 0;
  }
  std::vector<std::string> texts(std::string_view key) const {
    std::vector<std::string> all;
    if (const Json list = any(key); list.is_array())
      std::ranges::transform(list.get_array(), std::back_inserter(all), json_to_text);
    return all;
  }
  std::optional<Error> error(std::string_view key) const {
    const Json value = any(key);
    if (value.is_null()) return std::nullopt;
    return Error{std::string(json_text(value, "type")), std::string(json_text(value, "message"))};
  }
};

}  // namespace

std::vector<Notification> notifications_of(const Run& run, const RunEvent& event, Timestamp now) {
  const Dag& dag = *run.definitions.back().dag;
  std::vector<Notification> all;
  for (std::size_t entry = 0; entry < dag.notify.size(); ++entry) {
    if (std::ranges::count(dag.notify[entry].on, event.type) == 0) continue;
    Notification& made = all.emplace_back();
    made.run_id = run.id;
    made.number = fmt::format("{:012}-{:03}", event.sequence, entry);
    made.id = short_digest(fmt::format("{}/{}/notify/{}", run.origin.nonce, run.id, made.number));
    made.type = name_of(event.type);
    made.dag_path = dag.source.path;
    // A task can also start a child run, or fire a trigger by starting a run or leaving a file.
    made.task_started_run =
        is_task_actor(run.created_by) || is_trigger_actor(run.created_by) || run.origin.parent;
    made.secret_names = dag.secret_names;
    made.timeout = dag.notify[entry].timeout;
    made.created_at = made.due = now;
    Json members = event.members;
    members.get_object()["id"] = made.id;
    made.task = json_text(members, "task");
    render_into(made, run, entry, members);
  }
  return all;
}

Result<ToolCall> call_for(const Notification& notification) {
  auto dag = std::make_shared<Dag>();
  dag->source.path = notification.dag_path;
  dag->secret_names = notification.secret_names;
  PERDURE_ASSIGN(Target target, decode_target(notification.target));
  return ToolCall{.dag = std::move(dag),
                  .target = std::move(target),
                  .timeout = notification.timeout,
                  .idempotency_key = notification.id,
                  .run_id = notification.run_id,
                  .task_id = notification.task,
                  .attempt = notification.tries + 1,
                  .keep_output = false};
}

Duration pause_after(const Failure& failure) {
  return std::clamp(failure.retry_after, NotifyLimits::kFirstDelay, NotifyLimits::kLongestRetryAfter);
}

// Every failure is tried again, even a refusal or a missing secret: people mend those while it waits.
Notification after_try(Notification notification, const std::optional<Failure>& failure, Timestamp now) {
  ++notification.tries;
  notification.error = failure ? std::optional(Error{failure->type, failure->message}) : std::nullopt;
  const bool is_hopeless = notification.tries >= NotifyLimits::kAbandonAfterTries &&
                           now - notification.created_at >= NotifyLimits::kAbandonAfter;
  if (!failure || is_hopeless) {
    notification.state = failure ? NotificationState::kAbandoned : NotificationState::kDelivered;
    notification.target = nullptr;
    return notification;
  }
  const Duration doubled = NotifyLimits::kFirstDelay * (1U << std::min(notification.tries - 1, 20U));
  notification.due = now + std::max(std::min(doubled, NotifyLimits::kLongestDelay), pause_after(*failure));
  return notification;
}

Json encode_notification(const Notification& notification) {
  const auto& [secrets, api_keys, settings] = notification.secret_names;
  return JsonObject{{"id", notification.id},
                    {"type", notification.type},
                    {"task", notification.task},
                    {"receiver", notification.receiver},
                    {"dag_path", notification.dag_path},
                    {"task_started_run", notification.task_started_run},
                    {"secrets", JsonArray(secrets.begin(), secrets.end())},
                    {"api_keys", JsonArray(api_keys.begin(), api_keys.end())},
                    {"target", notification.target},
                    {"timeout", notification.timeout.count()},
                    {"created_at", notification.created_at.time_since_epoch().count()},
                    {"state", name_of(notification.state)},
                    {"tries", std::int64_t{notification.tries}},
                    {"due", notification.due.time_since_epoch().count()},
                    {"error", error_or_null(notification.error)},
                    {"template_error", error_or_null(notification.template_error)}};
}

Notification decode_notification(std::string run_id, std::string number, const Json& stored) {
  const StoredMembers members{stored};
  return {.run_id = std::move(run_id),
          .number = std::move(number),
          .id = members.text("id"),
          .type = members.text("type"),
          .task = members.text("task"),
          .receiver = members.text("receiver"),
          .dag_path = members.text("dag_path"),
          .task_started_run = members.any("task_started_run") == true,
          .secret_names = {members.texts("secrets"), members.texts("api_keys")},
          .target = members.any("target"),
          .timeout = Duration(members.number("timeout")),
          .created_at = Timestamp(Duration(members.number("created_at"))),
          .state = from_name<NotificationState>(members.text("state")).value_or(NotificationState::kPending),
          .tries = static_cast<unsigned>(members.number("tries")),
          .due = Timestamp(Duration(members.number("due"))),
          .error = members.error("error"),
          .template_error = members.error("template_error")};
}

JsonObject notification_view(const Notification& notification) {
  const bool is_pending = notification.state == NotificationState::kPending;
  return {{"id", notification.id},
          {"type", notification.type},
          {"task", json_or_null(notification.task)},
          {"state", name_of(notification.state)},
          {"created_at", format_timestamp(notification.created_at)},
          {"tries", notification.tries},
          {"next_try_at", json_of_time(is_pending ? std::optional(notification.due) : std::nullopt)},
          {"error", error_or_null(notification.error)},
          {"template_error", error_or_null(notification.template_error)}};
}

}  // namespace perdure
