#include "scheduler/cli/step_client.hpp"

#include <fmt/core.h>

#include <thread>

#include "operators/environment.hpp"

namespace perdure {

bool StepClient::is_in_task() { return !environment_value("PERDURE_STEP_TOKEN").empty(); }

Result<StepClient> StepClient::open() {
  const Endpoint engine{.url = environment_value("PERDURE_STEP_URL"),
                        .token = environment_value("PERDURE_STEP_TOKEN")};
  if (engine.url.empty())
    return Error{errors::kConfiguration,
                 "the engine cannot listen on 127.0.0.1; is the loopback interface up?"};
  return StepClient(make_api_client(engine));
}

Result<Json> StepClient::post(ApiPath path, const JsonObject& body) const {
  ApiRequest request = api_request("POST", std::move(path));
  request.body = to_json(body);
  PERDURE_ASSIGN(const ApiResponse response, client_->call(request));
  return read_api_reply(response);
}

// Steps that a script runs side by side come in any order, and a new one must not be taken for a changed form
// of a recorded one that is about to come too. Nothing shows whether any are left, so it gives them some
// time.
Result<Json> StepClient::begin(const ApiPath& path, JsonObject intent) const {
  constexpr int kTries = 20;
  for (int tries = 1;; ++tries) {
    intent["patient"] = tries < kTries;
    PERDURE_ASSIGN(Json reply, post(path, intent));
    if (json_text(reply, "verdict") != "later") return reply;
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
}

Result<std::unique_ptr<EventReader>> StepClient::hold(const std::string& step) const {
  return client_->open_stream(api_request("POST", {"steps", step, "hold"}));
}

ExitCode report_pause(const Console& console, const Json& reply) {
  const std::string_view why = json_text(field(reply, "error"), "message");
  console.note(why.empty() ? "The task pauses here. The script is started again when it goes on." : why);
  return ExitCode::kWaiting;
}

Error step_rejection(std::string_view name, const Json& reply) {
  return {errors::kRejected, fmt::format("a person rejected {}: {}", name, json_text(reply, "result"))};
}

}  // namespace perdure
