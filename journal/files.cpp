#include "journal/files.hpp"

#include <fmt/core.h>

#include <charconv>

namespace perdure {

// It sorts last, so that no small row is read together with one of these.
std::string file_bytes_key(std::string_view sha256) { return fmt::format("~file/{}", sha256); }

std::vector<Write> file_writes(std::string_view run_id, std::string_view sha256, bool has_it,
                               std::shared_ptr<const std::string> bytes) {
  using Value = std::optional<std::string>;
  struct Found {
    bool had_it = false;
    std::uint64_t runs = 0;
  };
  const auto found = std::make_shared<Found>();
  const auto mark = [found, has_it](const Value& before) {
    found->had_it = before.has_value();
    return has_it ? Value("true") : std::nullopt;
  };
  const auto count = [found, has_it](const Value& before) {
    found->runs = 0;
    if (before) std::from_chars(before->data(), before->data() + before->size(), found->runs);
    if (has_it && !found->had_it) ++found->runs;
    if (!has_it && found->had_it && found->runs > 0) --found->runs;
    return found->runs > 0 ? Value(std::to_string(found->runs)) : std::nullopt;
  };
  const auto keep = [found, given = std::move(bytes)](const Value& before) {
    if (found->runs == 0) return Value();
    return given ? Value(*given) : before;
  };
  return {EditMetadata{fmt::format("file/{}/{}", sha256, run_id), mark},
          EditMetadata{fmt::format("file/{}", sha256), count},
          EditMetadata{file_bytes_key(sha256), keep, true}};
}

Result<std::optional<std::string>> read_stored_file(const Store& store, std::string_view hash) {
  PERDURE_ASSIGN(std::optional<std::string> bytes, store.metadata(file_bytes_key(hash)));
  if (!bytes || to_hex(sha256({*bytes})) == hash) return bytes;
  return Error{errors::kStore, fmt::format("the bytes of the file {} do not match that hash", hash)};
}

}  // namespace perdure
