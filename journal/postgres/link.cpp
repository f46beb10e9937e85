#include "journal/postgres/link.hpp"

#include <fmt/core.h>

#include <ctime>
#include <random>
#include <thread>

namespace perdure {
namespace {

constexpr Duration kTimeToJoin = std::chrono::seconds(60);
constexpr Duration kPauseAfterPgFault = std::chrono::milliseconds(50);

std::string unique_link_name() {
  std::random_device random;
  return fmt::format("perdure {:08x}{:08x}", random(), random());
}

}  // namespace

PgLink::PgLink(std::string url, std::string address)
    : url_(std::move(url)),
      address_(std::move(address)),
      name_(unique_link_name()),
      lease_end_((uptime() + kTimeToJoin).count()) {}

Duration PgLink::uptime() {
  timespec now{};
  ::clock_gettime(CLOCK_BOOTTIME, &now);
  return std::chrono::seconds(now.tv_sec) + Duration(now.tv_nsec / 1000);
}

void PgLink::extend_lease(Duration until) {
  if (has_lease()) lease_end_ = until.count();
  is_member_ = true;
}

bool PgLink::has_lease() const {
  if (uptime().count() >= lease_end_) has_ended_ = true;
  return !has_ended_;
}

Error PgLink::end_lease(const std::string& why) const {
  has_ended_ = true;
  const std::scoped_lock lock(mutex_);
  if (!ending_) {
    const std::string cause = !why.empty() ? why
                              : last_fault_.empty()
                                  ? "it was not renewed in time"
                                  : "it was not renewed in time; the last fault: " + last_fault_;
    ending_ = {errors::kStore, fmt::format("this process has lost its lease on {}: {}", address_, cause)};
  }
  return *ending_;
}

Result<std::unique_ptr<PgConnection>, PgFault> PgLink::connect() const {
  return PgConnection::open(url_, fmt::format("{} {}", name_, ++connections_),
                            [this] { return has_lease(); });
}

Error PgLink::error_of(const PgFault& fault) const {
  const bool may_pass = fault.is_cut_off() || fault.is_passing();
  return {may_pass && !is_member_ ? errors::kConnection : errors::kStore,
          fmt::format("{}: {}", address_, fault.message)};
}

Result<void> PgLink::get_over(const PgFault& fault) const {
  if (fault.state == kPgLeaseOver || fault.state == kPgCommitsLost) return end_lease(fault.message);
  if (!is_member_ || (!fault.is_cut_off() && !fault.is_passing())) return error_of(fault);
  if (!has_lease()) return end_lease("");
  {
    const std::scoped_lock lock(mutex_);
    last_fault_ = fault.message;
  }
  std::this_thread::sleep_for(kPauseAfterPgFault);
  return {};
}

Result<PgRows, PgFault> PgLink::run_pooled(const PgStatement& statement,
                                           std::vector<std::string>& abandoned) const {
  if (!has_lease()) return PgFault{"", "there was no answer in time"};
  std::unique_ptr<PgConnection> connection;
  if (const std::scoped_lock lock(mutex_); !idle_.empty()) {
    connection = std::move(idle_.back());
    idle_.pop_back();
  }
  if (!connection) {
    PERDURE_ASSIGN(connection, connect());
  }
  auto rows = connection->run(statement);
  const std::scoped_lock lock(mutex_);
  if (rows || !(rows.error().is_cut_off() || rows.error().is_passing())) {
    idle_.push_back(std::move(connection));
  } else {
    abandoned.push_back(connection->name());
    idle_.clear();  // They lead to the same server.
  }
  return rows;
}

// The statement may still be running, or on its way, until the server's end of its connection is gone.
Result<PgRows, PgFault> PgLink::run_once(const PgStatement& statement) const {
  std::vector<std::string> abandoned;
  auto rows = run_pooled(statement, abandoned);
  if (abandoned.empty() || !is_member_) return rows;
  const PgStatement end_it(
      "SELECT pg_terminate_backend(pid, 1000) FROM pg_stat_activity WHERE application_name = encode($1, "
      "'escape')",
      {abandoned.front()});
  for (;;) {
    const auto ended = run_pooled(end_it, abandoned);
    if (ended && ended->size() == 0) return rows;
    if (!ended && !get_over(ended.error()))
      return PgFault{std::string(kPgLeaseOver), has_lease() ? ended.error().message : ""};
  }
}

Result<PgRows> PgLink::run(const PgStatement& statement) const {
  for (;;) {
    auto rows = run_once(statement);
    if (rows) return *std::move(rows);
    PERDURE_TRY(get_over(rows.error()));
  }
}

}  // namespace perdure
