#include "scheduler/services/jobs/expiring_metadata.hpp"

#include <fmt/core.h>

namespace perdure {
namespace {

constexpr std::string_view kExpiresPrefix = "expires/";

std::string expiry_row(std::string_view name, Timestamp until) {
  return fmt::format("{}{:020}/{}", kExpiresPrefix, until.time_since_epoch().count(), name);
}

}  // namespace

void put_expiring(Runtime& runtime, const std::string& name, const Json& value, Timestamp until) {
  runtime.write(metadata_write(name, value));
  runtime.write(metadata_write(expiry_row(name, until), true));
}

void drop_expiring(Runtime& runtime, const std::string& name, Timestamp until) {
  runtime.write(metadata_write(name, nullptr));
  runtime.write(metadata_write(expiry_row(name, until), nullptr));
}

void MetadataSweeper::sweep() {
  static constexpr std::size_t kRowsPerCommit = 250;
  runtime_.read_store(
      [](const Store& store) { return store.metadata_from(kExpiresPrefix, "", kRowsPerCommit); },
      [this](const Result<std::map<std::string, std::string>>& page) {
        if (!page) return runtime_.fail(page.error());
        if (runtime_.draining()) return;
        const std::string now = expiry_row("", runtime_.loop().now());
        std::size_t swept = 0;
        for (auto row = page->begin(); row != page->lower_bound(now); ++row, ++swept) {
          runtime_.write(metadata_write(row->first.substr(now.size()), nullptr));
          runtime_.write(metadata_write(row->first, nullptr));
        }
        next_.start(swept == kRowsPerCommit ? Duration() : std::chrono::minutes(10), [this] { sweep(); });
      });
}

}  // namespace perdure
