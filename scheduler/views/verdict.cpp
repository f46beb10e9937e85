#include "scheduler/views/verdict.hpp"

#include "journal/export.hpp"

namespace perdure {

void AuditVerdict::add(std::string_view run_id, const ChainHead& head, const AuditFinding& found) {
  const std::optional<ChainFault>& fault = found.fault;
  purged += found.purged ? 1 : 0;
  vouched += found.vouched;
  ++runs;
  records += head.sequence;
  last_head = head.hash;
  if (!fault) return;
  problems.emplace_back(JsonObject{{"run_id", run_id},
                                   {"sequence", fault->sequence > 0 ? Json(fault->sequence) : Json()},
                                   {"message", describe(*fault)}});
}

JsonObject AuditVerdict::view(bool of_one_run) const {
  return {{"ok", problems.empty()},
          {"runs", runs},
          {"records", records},
          {"purged", purged},
          {"vouched", vouched > 0 ? Json(vouched) : Json()},
          {"head", of_one_run && problems.empty() ? Json(to_hex(last_head)) : Json()},
          {"problems", problems}};
}

Result<std::optional<Digest>> trusted_head(const std::optional<std::string>& given) {
  const std::optional<Digest> head = given ? parse_digest(*given) : std::nullopt;
  if (!given || head) return head;
  return Error{
      errors::kUsage,
      "head must be 64 hexadecimal digits, as `perdure verify RUN` or an export's first line gives them"};
}

}  // namespace perdure
