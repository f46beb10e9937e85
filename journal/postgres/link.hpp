#pragma once

#include <atomic>
#include <mutex>

#include "journal/postgres/connection.hpp"

namespace perdure {

// The SQLSTATEs that the schema's functions raise.
inline constexpr std::string_view kPgStalePlan = "PD001";
inline constexpr std::string_view kPgLeaseOver = "PD002";
inline constexpr std::string_view kPgCommitsLost = "PD003";

// A member's connections. While its lease lasts a statement is tried until the server answers, so a restart
// of the server or a failover only holds things up. After that every statement fails. Any thread may use it.
class PgLink {
 public:
  // `address` names the database in messages. Until the first extend_lease() nothing is tried twice.
  PgLink(std::string url, std::string address);

  // A clock that also counts while the process is stopped or the machine sleeps.
  static Duration uptime();
  void extend_lease(Duration until);
  bool has_lease() const;
  // Returns the error that all statements give from now on. The first reason stays.
  Error end_lease(const std::string& why) const;

  Result<std::unique_ptr<PgConnection>, PgFault> connect() const;
  // For a statement that may be executed twice.
  Result<PgRows> run(const PgStatement& statement) const;
  // If it is cut off, it has been executed or never will be by the time that this returns.
  Result<PgRows, PgFault> run_once(const PgStatement& statement) const;
  // Waits a little, unless the fault is final. Then returns it as an error.
  Result<void> get_over(const PgFault& fault) const;
  Error error_of(const PgFault& fault) const;

 private:
  Result<PgRows, PgFault> run_pooled(const PgStatement& statement, std::vector<std::string>& abandoned) const;

  const std::string url_;
  const std::string address_;
  const std::string name_;
  std::atomic<Duration::rep> lease_end_;
  std::atomic<bool> is_member_ = false;
  mutable std::atomic<bool> has_ended_ = false;
  mutable std::atomic<std::uint64_t> connections_ = 0;
  mutable std::mutex mutex_;
  mutable std::vector<std::unique_ptr<PgConnection>> idle_;
  mutable std::string last_fault_;
  mutable std::optional<Error> ending_;
};

}  // namespace perdure
