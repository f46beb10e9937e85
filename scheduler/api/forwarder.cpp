#include "scheduler/api/forwarder.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/base/text.hpp"
#include "scheduler/api/answering.hpp"

namespace perdure {
namespace {

constexpr const char* kMailTopic = "mail";
constexpr const char* kTakenTopic = "taken";
constexpr const char* kReplyTopic = "reply";
constexpr Duration kLookAfterMail = std::chrono::milliseconds(200);
constexpr unsigned kMostTimesMissed = 10;

std::uint64_t number_in_mail(const Json& mail, std::string_view key) {
  boost::json::error_code absent;
  const Json* value = json_member(mail, key);
  return value != nullptr ? value->to_number<std::uint64_t>(absent) : 0;
}

Result<JsonObject> members_of_body(const std::string& body) {
  return trim(body).empty() ? JsonObject() : parse_request_body(body);
}

// Paths begin with api/v1. A body that cannot be read is refused here.
std::optional<std::string> run_changed_by(const ApiRequest& request) {
  const std::vector<std::string>& path = request.path;
  if (request.method != "POST" || (path[2] != "runs" && path[2] != "interrupts")) return std::nullopt;
  auto body = members_of_body(request.body);
  if (!body || !request.query.empty() || (*body)["dry_run"] == true) return std::nullopt;
  if (path[2] == "interrupts") {
    const auto id = parse_interrupt_id(path[3]);
    return id ? std::optional(id->first) : std::nullopt;
  }
  if (path.size() > 3) return path[3];
  const Json& named = (*body)["run_id"];
  return named.is_string() ? std::optional(json_to_text(named)) : std::nullopt;
}

bool may_be_repeated(const ApiRequest& request) {
  return request.path.size() == 3 ||
         (request.path.size() == 5 && (request.path[4] == "resume" || request.path[4] == "cancel"));
}

Error no_reply_about(const std::string& run_id) {
  return {errors::kStore,
          fmt::format("the request went to the process that has run {0}, and no reply came. It may have been "
                      "carried out, so look at `perdure status {0}` before you repeat it",
                      run_id)};
}

// The mailbox is stored too.
Result<std::string> without_secrets(Runtime& runtime, const Run& run, const ApiRequest& request) {
  std::string text = request.body;
  for (const Definition& definition : run.definitions)
    text = runtime.operators().mask(*definition.dag, std::move(text));
  auto masked = members_of_body(text);
  auto given = members_of_body(request.body);
  if (!masked || (*masked)["arguments"] != (*given)["arguments"])
    return secret_in_arguments(masked ? to_json((*masked)["arguments"]) : text);
  return text;
}

class MailResponder final : public Responder {
 public:
  MailResponder(Peers& peers, MemberId to, std::uint64_t number) : peers_(peers), to_(to), number_(number) {}

  void send(ApiResponse response) override {
    JsonObject headers;
    for (const auto& [name, value] : response.headers) headers[name] = value;
    const JsonObject head{{"number", number_}, {"status", response.status}, {"headers", std::move(headers)}};
    peers_.tell(to_, kReplyTopic, to_json(head) + "\n" + response.body);
  }
  std::shared_ptr<EventStream> open_stream(std::function<void()> /*on_closed*/) override { return nullptr; }

 private:
  Peers& peers_;
  MemberId to_;
  std::uint64_t number_;
};

}  // namespace

Forwarder::Forwarder(Runtime& runtime, Serve serve)
    : runtime_(runtime), peers_(*runtime.peers()), serve_(std::move(serve)), next_look_(runtime.loop()) {
  peers_.on({kMailTopic}, [this](const std::string& run_id) { read_mailbox(run_id); });
  peers_.on({kReplyTopic}, [this](const std::string& text) { take_reply(text); });
  peers_.on({kTakenTopic}, [this](const std::string& text) {
    const auto word = parse_json(text);
    const auto sent = word ? sent_.find(number_in_mail(*word, "number")) : sent_.end();
    if (sent != sent_.end()) sent->second.taker = number_in_mail(*word, "by");
  });
  // A member's last reply comes before the notice that it has gone. After a gap, any reply may have been
  // missed.
  const auto give_up_on_taken = [this](bool all) {
    std::vector<std::uint64_t> lost;
    for (const auto& [number, sent] : sent_) {
      if (sent.taker != kNoMember && (all || peers_.find(sent.taker) == nullptr)) lost.push_back(number);
    }
    for (const std::uint64_t number : lost) give_up_on(number);
  };
  peers_.on({topics::kMembers}, [this, give_up_on_taken](const std::string&) {
    // The list of members may be ahead of the notices.
    runtime_.loop().at(runtime_.loop().now() + kLookAfterMail,
                       [give_up_on_taken] { give_up_on_taken(false); });
  });
  peers_.on({topics::kGap},
            [give_up_on_taken](const std::string& text) { give_up_on_taken(text == kGapOfOwn); });
}

void Forwarder::route(AdmittedRequest admitted) {
  const std::optional<std::string> run_id =
      runtime_.draining() ? std::nullopt : run_changed_by(admitted.request);
  const Result<HoldPtr> hold = run_id ? runtime_.reserve(*run_id) : nullptr;
  if (hold) {
    serve_(admitted);
  } else if (const auto posted = post(*run_id, admitted); !posted) {
    const Error& error = posted.error();
    // Its holder is making it, or is about to let it go.
    if (error.type == errors::kNotFound || error.type == errors::kPurged) {
      route_later(std::move(admitted));
    } else {
      admitted.responder->send(refusal(error));
    }
  }
}

void Forwarder::route_later(AdmittedRequest admitted) {
  runtime_.loop().at(runtime_.loop().now() + (kLookAfterMail / 4),
                     [this, admitted = std::move(admitted)] { route(admitted); });
}

Result<void> Forwarder::post(const std::string& run_id, const AdmittedRequest& admitted) {
  const ApiRequest& request = admitted.request;
  PERDURE_ASSIGN(const auto run, runtime_.reader().snapshot(run_id));
  PERDURE_ASSIGN(const std::string body, without_secrets(runtime_, *run, request));
  const std::uint64_t number = ++sent_count_;
  const JsonObject mail{{"from", peers_.self()},
                        {"number", number},
                        {"path", JsonArray(request.path.begin(), request.path.end())},
                        {"body", body},
                        {"caller", admitted.caller.name},
                        {"role", name_of(admitted.caller.role)},
                        {"is_local", admitted.caller.is_unix_user}};
  if (sent_.empty()) next_look_.start(kLookAfterMail, [this] { look_after_sent(); });
  sent_[number] = {admitted, run_id};
  runtime_.try_write(PostMessage{run_id, to_json(mail)}, [this, number](WriteOutcome outcome) {
    const auto sent = sent_.find(number);
    if (sent == sent_.end()) return;
    sent->second.is_posted = true;
    if (outcome == WriteOutcome::kRefused) route_later(std::move(sent_.extract(sent).mapped().admitted));
  });
  if (const MemberId owner = peers_.other_holder(hold_on_run(run_id)); owner != kNoMember)
    peers_.tell(owner, kMailTopic, run_id);
  return {};
}

void Forwarder::read_mailbox(const std::string& run_id) {
  const Result<HoldPtr> hold = runtime_.reserve(run_id);
  if (!hold) return;
  const auto messages = runtime_.store().mailbox(run_id);
  if (!messages) {
    runtime_.fail(messages.error());
    return;
  }
  for (const Message& message : *messages) {
    if (const auto taken = taken_through_.find(run_id);
        taken != taken_through_.end() && message.number <= taken->second)
      continue;
    taken_through_[run_id] = message.number;
    runtime_.try_write(TakeMessages{run_id, message.number},
                       [this, run_id, through = message.number](WriteOutcome) {
                         if (taken_through_[run_id] <= through) taken_through_.erase(run_id);
                       });
    const auto mail = parse_json(message.body);
    const Json* path = mail ? json_member(*mail, "path") : nullptr;
    // If its sender has gone, its client has been told nothing, and may have asked elsewhere since.
    if (path == nullptr || !path->is_array() || peers_.find(number_in_mail(*mail, "from")) == nullptr)
      continue;
    const MemberId from = number_in_mail(*mail, "from");
    const std::uint64_t number = number_in_mail(*mail, "number");
    AdmittedRequest admitted{{.method = "POST", .body = std::string(json_text(*mail, "body"))},
                             {std::string(json_text(*mail, "caller")),
                              from_name<Role>(json_text(*mail, "role")).value_or(Role::kViewer)},
                             std::make_shared<MailResponder>(peers_, from, number)};
    for (const Json& segment : path->get_array()) admitted.request.path.push_back(json_to_text(segment));
    if (const Json* is_local = json_member(*mail, "is_local"); is_local != nullptr && *is_local == true)
      admitted.caller.is_unix_user = true;
    peers_.tell(from, kTakenTopic, to_json(JsonObject{{"number", number}, {"by", peers_.self()}}));
    serve_(admitted);
  }
}

void Forwarder::take_reply(const std::string& text) {
  const std::size_t line_end = text.find('\n');
  const auto head = parse_json(std::string_view(text).substr(0, line_end));
  auto sent = head ? sent_.extract(number_in_mail(*head, "number")) : decltype(sent_)::node_type();
  if (!sent) return;
  ApiResponse response{static_cast<int>(number_in_mail(*head, "status")), text.substr(line_end + 1)};
  if (response.status == 503) {  // The owner is stopping, and has done nothing.
    route_later(std::move(sent.mapped().admitted));
    return;
  }
  if (const Json* headers = json_member(*head, "headers"); headers != nullptr && headers->is_object()) {
    for (const auto& header : headers->get_object())
      response.headers.emplace_back(header.key(), json_to_text(header.value()));
  }
  sent.mapped().admitted.responder->send(std::move(response));
}

void Forwarder::look_after_sent() {
  std::vector<std::uint64_t> untaken;
  for (const auto& [number, sent] : sent_) {
    if (sent.is_posted && sent.taker == kNoMember) untaken.push_back(number);
  }
  for (const std::uint64_t number : untaken) look_after(number);
  if (!sent_.empty() && !runtime_.has_failed())
    next_look_.start(kLookAfterMail, [this] { look_after_sent(); });
}

// The run may have changed hands since, or be in nobody's.
void Forwarder::look_after(std::uint64_t number) {
  Sent& sent = sent_.at(number);
  const auto messages = runtime_.store().mailbox(sent.run_id);
  const auto is_it = [&](const Message& message) {
    const auto mail = parse_json(message.body);
    return mail && number_in_mail(*mail, "from") == peers_.self() &&
           number_in_mail(*mail, "number") == number;
  };
  if (messages && std::ranges::none_of(*messages, is_it)) {
    if (++sent.times_missed == kMostTimesMissed) give_up_on(number);
  } else if (const MemberId owner = peers_.other_holder(hold_on_run(sent.run_id)); owner != kNoMember) {
    peers_.tell(owner, kMailTopic, sent.run_id);
  } else {
    read_mailbox(sent.run_id);
  }
}

void Forwarder::give_up_on(std::uint64_t number) {
  Sent sent = std::move(sent_.extract(number).mapped());
  if (may_be_repeated(sent.admitted.request)) {
    route_later(std::move(sent.admitted));
    return;
  }
  sent.admitted.responder->send(refusal(no_reply_about(sent.run_id)));
}

void Forwarder::give_up() {
  for (const auto& [number, sent] : std::exchange(sent_, {})) {
    sent.admitted.responder->send(refusal(
        may_be_repeated(sent.admitted.request)
            ? Error{errors::kStoreBusy, "this process is stopping; send the request again, to another daemon"}
            : no_reply_about(sent.run_id)));
  }
}

}  // namespace perdure
