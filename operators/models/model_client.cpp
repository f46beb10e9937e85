#include "operators/models/model_client.hpp"

#include "operators/models/model_request.hpp"
#include "operators/models/scripted.hpp"

namespace perdure {

std::unique_ptr<Operation> ModelClient::ask(ModelCall call, Operation::ConcludeModel conclude) {
  const Transcript& transcript = *call.transcript;
  PERDURE_CHECK(transcript.model->api != ModelApi::kCode);
  if (transcript.model->api != ModelApi::kScripted)
    return start_model_request(loop_, threads_, http_, queues_, environment_, std::move(call),
                               std::move(conclude));
  conclude(answer_from_script(transcript, {transcript.dag->secret_names, *environment_.snapshot()}));
  return nullptr;
}

}  // namespace perdure
