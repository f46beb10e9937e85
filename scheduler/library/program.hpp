#pragma once

#include <memory>

#include "engine/state/run.hpp"
#include "operators/secrets/mask.hpp"
#include "scheduler/library/agent_document.hpp"

namespace perdure {

// A program's agent, checked. It owns none of the agent, which must outlive the runs that it drives.
class Program {
 public:
  static Result<Program> of(const v1::Agent& agent, const Environment::Variables& variables);

  // What a new run would store, with secrets masked.
  Result<DagSource> source_for(const Items& input) const;
  // The stored definition with this agent's code: its URLs, credentials, approval rules, guardrails, checks
  // and undos. Refused if the run was another agent's, or needs something that this one lacks.
  Result<std::shared_ptr<const Dag>> bind(const Dag& stored, std::string_view run_id) const;

  const AgentParts& parts() const { return parts_; }
  const SecretMask& mask() const { return mask_; }

 private:
  Result<void> check_fits(const Dag& stored, std::string_view run_id) const;

  AgentParts parts_;
  JsonObject document_;
  std::shared_ptr<const Dag> dag_;
  SecretMask mask_;
};

}  // namespace perdure
