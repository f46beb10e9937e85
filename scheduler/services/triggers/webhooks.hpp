#pragma once

// Receives webhooks. Anyone may send to one, so what a stranger costs is kept small and is never the sender's
// loss: a request without a well-formed, fresh signature is refused before its body is read, a wrong
// signature as soon as it has been, and neither waits for the store or counts toward a limit.

#include <functional>
#include <optional>

#include "scheduler/services/triggers/intake.hpp"
#include "scheduler/services/triggers/signatures.hpp"

namespace perdure {

class Webhooks {
 public:
  struct Receipt {
    DeliveryOutcome outcome;
    std::optional<std::string> text;  // What the sender needs as the whole response, if it is particular.
  };
  // It must tell nobody before what has been decided is on disk.
  using Done = std::function<void(Result<Receipt>)>;

  Webhooks(Runtime& runtime, SideWork& side, TriggerIntake& intake, Deliveries& deliveries)
      : runtime_(runtime), side_(side), intake_(intake), deliveries_(deliveries) {}

  // The DAG is new or has changed, or with null is gone.
  void set_dag(const std::string& id, const std::shared_ptr<const Dag>& dag);

  // The request's path is hooks, a DAG and a trigger, in all three.
  std::size_t most_body_bytes(const ApiRequest& head) const;
  Result<void> screen(const ApiRequest& head);
  // A refusal that it returns tells of nothing that is stored. Otherwise `done` runs, perhaps at once.
  Result<void> receive(ApiRequest request, Done done);

 private:
  struct Admitted {
    BoundTrigger trigger;
    SignatureClaim claim;
    std::vector<std::string> keys;
  };

  Result<BoundTrigger> find(const ApiRequest& head) const;
  Result<Admitted> admit(const ApiRequest& head);
  Error note_refusal(const BoundTrigger& trigger, DeliveryState state, Error error);
  void answer(const BoundTrigger& trigger, const std::string& signature, const Receipt& receipt);

  Runtime& runtime_;
  SideWork& side_;
  TriggerIntake& intake_;
  Deliveries& deliveries_;
  ByName<std::shared_ptr<const Dag>> dags_;
  // By signature, who waits for a delivery that is being dealt with. Its copies share its work, so that a
  // flood of them builds no queue.
  ByName<std::vector<Done>> waiting_;
};

}  // namespace perdure
