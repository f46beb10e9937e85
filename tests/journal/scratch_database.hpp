#pragma once

#include <fmt/core.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdlib>

#include "journal/postgres/link.hpp"
#include "journal/postgres/postgres_store.hpp"

namespace perdure {

// A new database on the server in PERDURE_TEST_POSTGRES, which `./dev test` starts.
class ScratchDatabase {
 public:
  static bool has_server() { return std::getenv("PERDURE_TEST_POSTGRES") != nullptr; }

  ScratchDatabase() { run_in("postgres", "CREATE DATABASE " + name_); }
  ScratchDatabase(const ScratchDatabase&) = delete;
  ScratchDatabase& operator=(const ScratchDatabase&) = delete;
  ~ScratchDatabase() { run_in("postgres", fmt::format("DROP DATABASE {} WITH (FORCE)", name_)); }

  std::string url() const { return url_of(name_); }
  PgRows run(const std::string& sql) const { return run_in(name_, sql); }
  std::unique_ptr<Store> open(Duration lease = std::chrono::minutes(1)) const {
    auto store = open_postgres_store({url(), MemberKind::kDaemon, lease});
    EXPECT_TRUE(store) << store.error().message;
    return *std::move(store);
  }

 private:
  static std::string url_of(const std::string& name) {
    return fmt::format("{}/{}", std::getenv("PERDURE_TEST_POSTGRES"), name);
  }
  static PgRows run_in(const std::string& name, const std::string& sql) {
    auto rows = PgLink(url_of(name), name).run(PgStatement(sql));
    EXPECT_TRUE(rows) << rows.error().message;
    return rows ? *std::move(rows) : PgRows();
  }

  inline static unsigned made = 0;
  std::string name_ = fmt::format("test_{}_{}", ::getpid(), ++made);
};

#define PERDURE_NEEDS_POSTGRES()      \
  if (!ScratchDatabase::has_server()) \
  GTEST_SKIP() << "PERDURE_TEST_POSTGRES names no server; ./dev test starts one"

}  // namespace perdure
