#include "scheduler/api/run_requests.hpp"

namespace perdure {

void RunRequests::carry_out(RunCommand command, StatusRequest status) const {
  commands_.submit(std::move(command), [&statuses = statuses_,
                                        status = std::move(status)](const Result<CommandOutcome>& outcome) {
    if (!outcome) return status.reply.refuse(outcome.error());
    StatusRequest shown = status;
    shown.created = outcome->created;
    shown.warnings = outcome->warnings;
    statuses.show(outcome->run_id, std::move(shown));
  });
}

void RunRequests::forecast(RunCommand command, const Reply& reply) const {
  commands_.consult_daemons(std::move(command), [&dry_runs = dry_runs_, reply](Result<RunCommand> consulted) {
    if (!consulted) return reply.refuse(consulted.error());
    dry_runs.forecast(*std::move(consulted),
                      [reply](Result<std::string> text) { reply.send_read(std::move(text)); });
  });
}

}  // namespace perdure
