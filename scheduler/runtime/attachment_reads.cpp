#include "scheduler/runtime/attachment_reads.hpp"

#include <fmt/core.h>

#include "journal/files.hpp"
#include "operators/attached_file.hpp"
#include "operators/secrets/kept_output.hpp"

namespace perdure {
namespace {

Result<std::string> bytes_of_source(const Store& store, const FileSource& source) {
  if (source.sha256.empty()) return read_attached_file(source);
  PERDURE_ASSIGN(std::optional<std::string> bytes, read_stored_file(store, source.sha256));
  if (bytes) return *std::move(bytes);
  return Error{
      errors::kAttachment,
      fmt::format("the store has no file {}; the run that made it may have been purged", source.sha256)};
}

}  // namespace

ToolReply read_attachment_source(const Store& store, const ToolCall& call,
                                 const Environment::Variables& variables) {
  const SecretMask mask(call.dag->secret_names, variables);
  Result<std::string> bytes = bytes_of_source(store, *call.file);
  if (!bytes)
    return {Delivery::kNotSent, {}, permanent({bytes.error().type, mask.apply(bytes.error().message)})};
  return keep_output(call.output_use, *std::move(bytes), call.file_name, "", mask);
}

}  // namespace perdure
