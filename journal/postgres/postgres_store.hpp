#pragma once

#include <memory>
#include <string>

#include "journal/store.hpp"

namespace perdure {

inline constexpr Duration kDefaultLease = std::chrono::seconds(15);

struct PostgresOptions {
  std::string url;
  MemberKind kind = MemberKind::kWorker;
  Duration lease = kDefaultLease;
};

bool is_postgres_url(std::string_view text);
// Where the URL leads, without its password. errors::kUsage if it is not one.
Result<std::string> describe_postgres_url(const std::string& url);

// Creates or migrates the schema `perdure`, and joins those who use it. errors::kConnection if the server
// cannot be reached.
Result<std::unique_ptr<Store>> open_postgres_store(const PostgresOptions& options);

// Removes every run, and every metadata key but one.
Result<void> empty_postgres_store(const std::string& url, std::string_view kept_key);

}  // namespace perdure
