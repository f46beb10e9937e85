#include "scheduler/services/triggers/webhooks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "engine/base/text.hpp"
#include "scheduler/services/triggers/webhook_body.hpp"

namespace perdure {
namespace {

const WebhookSource& webhook_of(const BoundTrigger& trigger) {
  return std::get<WebhookSource>(trigger.def->source);
}

// Slack shows a response's body to the person who typed a command, and closes a dialog only for an empty one.
Webhooks::Receipt receipt_for(const BoundTrigger& trigger, DeliveryOutcome outcome) {
  const bool is_slack = webhook_of(trigger).scheme == SignatureScheme::kSlack;
  return {std::move(outcome), is_slack ? std::optional(std::string()) : std::nullopt};
}

JsonObject readable_headers(const ApiRequest& request, const SignatureClaim& claim) {
  JsonObject headers;
  for (const auto& [name, value] : request.headers) {
    // With a signature, whoever can read the run could pass for the sender elsewhere.
    if (name != claim.header && name != "x-hub-signature" && name != "cookie" &&
        name != "proxy-authorization")
      headers.emplace(name, repair_utf8(value));
  }
  return headers;
}

// The answer to a handshake, or what the trigger makes of the request.
std::variant<std::string, TriggerFiring> read_delivery(const BoundTrigger& trigger,
                                                       const SignatureClaim& claim, const ApiRequest& request,
                                                       const Operators& operators,
                                                       const Environment::Variables& variables) {
  const SignatureScheme scheme = webhook_of(trigger).scheme;
  TriggerEvent event{.trigger = trigger,
                     .fingerprint = "signed " + to_hex(sha256({claim.preamble, request.body})),
                     .is_kept_for_ever = claim.preamble.empty()};
  event.identity = event.fingerprint;
  Result<Json> body = parse_webhook_body(scheme, request);
  if (!body)
    return TriggerFiring{std::move(event),
                         Error{errors::kUsage, operators.mask(*trigger.dag, body.error().message)}};
  if (std::optional<std::string> answer = handshake_answer(scheme, *body)) return *std::move(answer);
  event.shown_id = senders_delivery_id(scheme, request, *body);
  if (!event.shown_id.empty()) event.identity = "sender " + event.shown_id;
  JsonObject names{{"headers", readable_headers(request, claim)}};
  names["body"] = *std::move(body);
  return evaluate_trigger(std::move(event), std::move(names), operators, variables);
}

}  // namespace

void Webhooks::set_dag(const std::string& id, const std::shared_ptr<const Dag>& dag) {
  if (dag && dag->triggers) {
    dags_[id] = dag;
  } else {
    dags_.erase(id);
  }
}

Result<BoundTrigger> Webhooks::find(const ApiRequest& head) const {
  if (const auto dag = dags_.find(head.path.at(1)); dag != dags_.end()) {
    for (const TriggerDef& def : triggers_of(*dag->second)) {
      if (def.name == head.path.at(2) && std::holds_alternative<WebhookSource>(def.source))
        return BoundTrigger{dag->second, &def};
    }
  }
  // It names none that exist, since anyone may ask.
  return Error{errors::kNotFound, "no daemon here has that webhook; `perdure dags` lists the triggers"};
}

std::size_t Webhooks::most_body_bytes(const ApiRequest& head) const {
  const Result<BoundTrigger> trigger = find(head);
  return trigger ? webhook_of(*trigger).max_bytes : 0;
}

Error Webhooks::note_refusal(const BoundTrigger& trigger, DeliveryState state, Error error) {
  if (!runtime_.draining()) deliveries_.add(trigger.dag->id, trigger.def->name, "", {state, {}, error});
  return error;
}

Result<Webhooks::Admitted> Webhooks::admit(const ApiRequest& head) {
  PERDURE_ASSIGN(const BoundTrigger trigger, find(head));
  const WebhookSource& webhook = webhook_of(trigger);
  Result<SignatureClaim> claim = read_signature_claim(webhook, head, runtime_.loop().now());
  if (!claim) return note_refusal(trigger, DeliveryState::kRefused, claim.error());
  const std::string_view length = head.header("content-length");
  std::size_t bytes = 0;
  std::from_chars(length.begin(), length.end(), bytes);
  if (bytes > webhook.max_bytes) {
    return note_refusal(
        trigger, DeliveryState::kRefused,
        {errors::kPayloadTooLarge,
         fmt::format(
             "the body has {} bytes, and the webhook takes {} at most; send less, or raise its max_bytes",
             bytes, webhook.max_bytes)});
  }
  Admitted admitted{trigger, *std::move(claim)};
  const Environment::Snapshot variables = runtime_.environment().snapshot();
  for (const std::string& name : webhook.secrets) {
    if (auto key = signing_key(webhook.scheme, variable_of(*variables, name)))
      admitted.keys.push_back(*std::move(key));
  }
  if (!admitted.keys.empty()) return admitted;
  note_refusal(trigger, DeliveryState::kRefused,
               {errors::kMissingSecret,
                fmt::format("the daemon has no {}value for secrets.{}; set it, or put it in the --env-file",
                            webhook.scheme == SignatureScheme::kStandard ? "base64 " : "",
                            fmt::join(webhook.secrets, " or secrets."))});
  return Error{errors::kStoreBusy, "the webhook cannot check signatures yet; `perdure deliveries` says why"};
}

Result<void> Webhooks::screen(const ApiRequest& head) {
  PERDURE_TRY(admit(head));
  return {};
}

Result<void> Webhooks::receive(ApiRequest request, Done done) {
  PERDURE_ASSIGN(const Admitted admitted, admit(request));  // Again: the file may have changed since.
  const BoundTrigger& trigger = admitted.trigger;
  const std::optional<Digest> match = matching_signature(admitted.claim, admitted.keys, request.body);
  if (!match) {
    return note_refusal(trigger, DeliveryState::kRefused,
                        {errors::kUnauthenticated,
                         "the signature does not match; check that both sides have the same secret, and that "
                         "nothing between them changes the body"});
  }
  const std::string signature = trigger.name() + std::string(as_chars(*match));
  std::vector<Done>& waiting = waiting_[signature];
  waiting.push_back(std::move(done));
  if (waiting.size() > 1) return {};
  runtime_.begin_job();
  side_.request(
      [admitted, request = std::move(request), &operators = runtime_.operators(),
       variables = runtime_.environment().snapshot()] {
        return read_delivery(admitted.trigger, admitted.claim, request, operators, *variables);
      },
      [this, trigger, signature](std::variant<std::string, TriggerFiring> read) {
        if (auto* firing = std::get_if<TriggerFiring>(&read)) {
          intake_.take(std::move(*firing), [this, trigger, signature](const DeliveryOutcome& outcome) {
            answer(trigger, signature, receipt_for(trigger, outcome));
          });
        } else {
          answer(trigger, signature, {.text = std::get<std::string>(read)});
        }
        runtime_.end_job();
      });
  return {};
}

void Webhooks::answer(const BoundTrigger& trigger, const std::string& signature, const Receipt& receipt) {
  const std::vector<Done> waiting = std::move(waiting_.extract(signature).mapped());
  const DeliveryOutcome& outcome = receipt.outcome;
  std::optional<Error> error;
  if (outcome.state == DeliveryState::kFailed) error = Error{errors::kUsage, outcome.reason.message};
  if (outcome.state == DeliveryState::kDeferred)
    error = Error{outcome.reason.type == errors::kQueueFull ? errors::kQueueFull : errors::kStoreBusy,
                  outcome.reason.message};
  const Receipt of_copy{{DeliveryState::kDuplicate, outcome.run_id}, receipt.text};
  for (std::size_t i = 0; i < waiting.size(); ++i) {
    if (i > 0 && !error) deliveries_.add(trigger.dag->id, trigger.def->name, "", of_copy.outcome);
    waiting[i](error ? Result<Receipt>(*error) : Result<Receipt>(i == 0 ? receipt : of_copy));
  }
}

}  // namespace perdure
