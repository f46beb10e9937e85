// The routes of `export`, `file` and `verify`.

#include <fmt/core.h>

#include "engine/content/file.hpp"
#include "journal/export.hpp"
#include "journal/files.hpp"
#include "scheduler/api/handlers.hpp"
#include "scheduler/api/run_filter.hpp"
#include "scheduler/commands/request_reads.hpp"
#include "scheduler/views/verdict.hpp"

namespace perdure {
namespace {

Result<Trail> trail_of_run(const Store& store, const RunReader& reader, const std::string& run_id) {
  PERDURE_ASSIGN(std::optional<Trail> trail, store.read_trail(run_id));
  if (trail) return *std::move(trail);
  PERDURE_TRY(reader.find(run_id));
  return trail_of_run(store, reader, run_id);  // It was created just now.
}

AuditFinding audit_with_files(const Store& store, const Trail& trail, std::optional<Digest> trusted) {
  AuditFinding found = audit_trail(trail, trusted);
  if (!found.fault) found.fault = audit_files(store, trail);
  return found;
}

// One run that cannot be read must not hide what is wrong with the others.
void audit_into(AuditVerdict& verdict, const Store& store, const std::string& run_id,
                const Result<Trail>& trail, std::optional<Digest> trusted) {
  if (trail) {
    verdict.add(run_id, trail->run.head, audit_with_files(store, *trail, trusted));
  } else {
    verdict.add(run_id, {}, {ChainFault{0, trail.error().message}});
  }
}

Result<ApiResponse> exported(const Store& store, const RunReader& reader, const std::string& run_id) {
  PERDURE_ASSIGN(const Trail trail, trail_of_run(store, reader, run_id));
  ApiResponse response{.body = export_text(trail) + export_files(store, trail),
                       .content_type = "application/jsonl"};
  // What is left of a damaged run is still evidence.
  if (const auto fault = audit_with_files(store, trail, std::nullopt).fault)
    response.headers.emplace_back("Perdure-Damage", describe(*fault));
  return response;
}

}  // namespace

Result<void> get_export(Exchange& exchange, RequestReads& reads) {
  PERDURE_TRY(exchange.inputs.finish());
  const auto read = [&store = reads.store(), id = exchange.ids[0]](RunReader& reader) {
    return exported(store, reader, id);
  };
  reads.request(exchange.ids[0], read, [reply = exchange.reply](Result<ApiResponse> response) {
    reply.responder().send(response ? *std::move(response) : refusal(response.error()));
  });
  return {};
}

Result<void> get_file(Exchange& exchange, RequestReads& reads) {
  PERDURE_TRY(exchange.inputs.finish());
  const std::string& hash = exchange.ids[0];
  if (!is_sha256(hash))
    return Error{errors::kNotFound, "a file is named by its `sha256`, which is 64 hexadecimal digits"};
  const auto read = [&store = reads.store(), hash](RunReader& /*reader*/) -> Result<ApiResponse> {
    PERDURE_ASSIGN(std::optional<std::string> bytes, read_stored_file(store, hash));
    if (!bytes)
      return Error{errors::kNotFound,
                   fmt::format("the store has no file {}; its runs may have been purged", hash)};
    // A browser is to run nothing of it.
    return ApiResponse{
        200, *std::move(bytes), "application/octet-stream", {{"Content-Disposition", "attachment"}}};
  };
  reads.request(hash, read, [reply = exchange.reply](Result<ApiResponse> response) {
    reply.responder().send(response ? *std::move(response) : refusal(response.error()));
  });
  return {};
}

Result<void> get_verify(Exchange& exchange, RequestReads& reads) {
  Inputs& inputs = exchange.inputs;
  const std::optional<std::string> run_id = inputs.text("run");
  PERDURE_ASSIGN(const std::optional<Digest> trusted, trusted_head(inputs.text("head")));
  RunFilter filter{.dag = inputs.text("dag")};
  PERDURE_TRY(take_page(inputs, filter));
  PERDURE_TRY(inputs.finish());
  if (run_id ? filter.dag || filter.after : trusted.has_value())
    return Error{errors::kUsage,
                 "verify takes one run, with a head if you have one, or else a DAG or nothing"};
  const auto read = [&store = reads.store(), run_id, trusted,
                     filter](RunReader& reader) -> Result<std::string> {
    AuditVerdict verdict;
    RunPage page;
    if (run_id) {
      const Result<Trail> trail = trail_of_run(store, reader, *run_id);
      if (!trail && trail.error().type == errors::kNotFound) return trail.error();
      audit_into(verdict, store, *run_id, trail, trusted);
    } else {
      if (filter.dag) PERDURE_TRY(check_has_runs(store, *filter.dag));
      PERDURE_ASSIGN(page, read_page(store, filter));
    }
    for (const RunSummary& run : page.runs)
      audit_into(verdict, store, run.id, trail_of_run(store, reader, run.id), std::nullopt);
    JsonObject view = verdict.view(run_id.has_value());
    view["next_cursor"] = page.next_cursor;
    return to_json(view);
  };
  reads.request(run_id.value_or("all audits"), read,
                [reply = exchange.reply](Result<std::string> text) { reply.send_read(std::move(text)); });
  return {};
}

}  // namespace perdure
