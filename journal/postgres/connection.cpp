#include "journal/postgres/connection.hpp"

#include <fmt/core.h>
#include <libpq-fe.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <future>
#include <thread>

#include "engine/base/text.hpp"

namespace perdure {
namespace {

constexpr int kOldestServer = 14'00'00;  // From it on, pg_terminate_backend can wait.
constexpr int kPatienceSliceMs = 100;

// No timeout of the server's ends a backup, a migration or a vacuum; transaction_timeout came with
// version 17. A commit is always synced. Plans are made once, and use the indexes even while the tables are
// still empty.
constexpr const char* kSessionSettings = R"(
  SELECT set_config('transaction_timeout', '0', false) WHERE current_setting('transaction_timeout', true) <> '0';
  SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
  SET default_transaction_isolation = 'read committed';
  SET statement_timeout = 0;
  SET idle_session_timeout = 0;
  SET plan_cache_mode = force_generic_plan;
  SET enable_hashjoin = off;
  SET enable_mergejoin = off;
  SET enable_seqscan = off;
  SET enable_bitmapscan = off;
  SET max_parallel_workers_per_gather = 0;
  SET jit = off;
  SET tcp_keepalives_idle = 30;
  SET tcp_user_timeout = 60000;
)";

std::string as_one_pg_line(const char* message) {
  std::string line(trim(message == nullptr ? "" : message));
  if (line.ends_with('.')) line.pop_back();
  std::erase(line, '\t');
  std::ranges::replace(line, '\n', ' ');
  return repair_utf8(std::move(line));
}

}  // namespace

bool PgFault::is_cut_off() const {
  return state.empty() || state.starts_with("08") || state.starts_with("57P");
}

// A deadlock; a lack of memory or connections; a cancel or a lock's timeout; a server that is now a standby.
bool PgFault::is_passing() const {
  return state.starts_with("40") || state == "53200" || state == "53300" || state == "57014" ||
         state == "55P03" || state == "25006";
}

void PgConnection::Closer::operator()(pg_conn* connection) const { PQfinish(connection); }

Result<std::unique_ptr<PgConnection>, PgFault> PgConnection::open(const std::string& url,
                                                                  const std::string& name,
                                                                  Patience keeps_waiting) {
  // Only libpq's blocking connect gives up on one host for the next, so it gets a thread that can be left
  // behind.
  std::packaged_task<std::unique_ptr<pg_conn, Closer>()> connect([url, name] {
    // The URL overrides what comes before it.
    const std::array keys{
        "connect_timeout", "keepalives_idle",      "keepalives_interval", "tcp_user_timeout",
        "dbname",          "target_session_attrs", "application_name",    static_cast<const char*>(nullptr)};
    const std::array values{"3",         "2",          "1",          "6000",
                            url.c_str(), "read-write", name.c_str(), static_cast<const char*>(nullptr)};
    return std::unique_ptr<pg_conn, Closer>(PQconnectdbParams(keys.data(), values.data(), 1));
  });
  auto connected = connect.get_future();
  std::thread connecting(std::move(connect));
  while (connected.wait_for(std::chrono::milliseconds(kPatienceSliceMs)) != std::future_status::ready) {
    if (keeps_waiting()) continue;
    connecting.detach();
    return PgFault{"", "the server did not answer"};
  }
  connecting.join();
  auto opened = std::make_unique<PgConnection>();
  opened->connection_ = connected.get();
  opened->name_ = name;
  opened->keeps_waiting_ = std::move(keeps_waiting);
  PGconn* connection = opened->connection_.get();
  if (PQstatus(connection) != CONNECTION_OK || PQsetnonblocking(connection, 1) != 0)
    return opened->own_fault();
  if (PQserverVersion(connection) < kOldestServer) return PgFault{"0A000", "it needs PostgreSQL 14 or later"};
  PQsetNoticeProcessor(connection, [](void*, const char*) {}, nullptr);
  PERDURE_TRY(opened->run_script(kSessionSettings));
  return opened;
}

PgFault PgConnection::own_fault() const { return {"", as_one_pg_line(PQerrorMessage(connection_.get()))}; }

Result<void, PgFault> PgConnection::wait_for_server(bool to_write) {
  pollfd socket{PQsocket(connection_.get()), static_cast<short>(to_write ? POLLIN | POLLOUT : POLLIN), 0};
  while (socket.fd >= 0 && ::poll(&socket, 1, kPatienceSliceMs) <= 0) {
    if (!keeps_waiting_()) return PgFault{"", "the server did not answer"};
  }
  if (PQconsumeInput(connection_.get()) == 0) return own_fault();
  return {};
}

// Reads on until the server is ready for more, since only then is the statement committed.
Result<PgRows, PgFault> PgConnection::finish(int sent) {
  PGconn* connection = connection_.get();
  if (sent == 0) return own_fault();
  for (int unsent = PQflush(connection); unsent != 0; unsent = PQflush(connection)) {
    if (unsent < 0) return own_fault();
    PERDURE_TRY(wait_for_server(true));
  }
  Result<PgRows, PgFault> outcome = PgRows();
  for (;;) {
    while (PQisBusy(connection) == 1) PERDURE_TRY(wait_for_server(false));
    PGresult* result = PQgetResult(connection);
    if (result == nullptr) break;
    PgRows rows(result);
    if (!outcome) continue;
    if (PQresultStatus(result) == PGRES_TUPLES_OK || PQresultStatus(result) == PGRES_COMMAND_OK) {
      outcome = std::move(rows);
    } else if (const char* state = PQresultErrorField(result, PG_DIAG_SQLSTATE)) {
      outcome = PgFault{state, as_one_pg_line(PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY))};
    } else {
      outcome = own_fault();
    }
  }
  return PQstatus(connection) == CONNECTION_OK ? std::move(outcome) : own_fault();
}

Result<PgRows, PgFault> PgConnection::run(const PgStatement& statement) {
  std::vector<Oid> types;
  std::vector<const char*> values;
  std::vector<int> lengths;
  for (const auto& [type, bytes] : statement.parameters) {
    types.push_back(type);
    values.push_back(bytes ? bytes->data() : nullptr);
    lengths.push_back(bytes ? static_cast<int>(bytes->size()) : 0);
  }
  const int count = static_cast<int>(values.size());
  auto prepared = prepared_.find(statement.text);
  if (prepared == prepared_.end()) {
    const std::string name = fmt::format("s{}", prepared_.size());
    PERDURE_TRY(
        finish(PQsendPrepare(connection_.get(), name.c_str(), statement.text.c_str(), count, types.data())));
    prepared = prepared_.emplace(statement.text, name).first;
  }
  const std::vector<int> in_binary(values.size(), 1);
  return finish(PQsendQueryPrepared(connection_.get(), prepared->second.c_str(), count, values.data(),
                                    lengths.data(), in_binary.data(), 1));
}

Result<void, PgFault> PgConnection::run_script(const std::string& sql) {
  PERDURE_TRY(finish(PQsendQuery(connection_.get(), sql.c_str())));
  return {};
}

Result<std::vector<std::string>, PgFault> PgConnection::notifications(Duration longest, int wake) {
  std::vector<std::string> payloads;
  const auto gather = [&] {
    while (PGnotify* notification = PQnotifies(connection_.get())) {
      payloads.emplace_back(notification->extra);
      PQfreemem(notification);
    }
  };
  gather();
  if (!payloads.empty()) return payloads;
  std::array<pollfd, 2> waits{{{PQsocket(connection_.get()), POLLIN, 0}, {wake, POLLIN, 0}}};
  const auto milliseconds = std::chrono::ceil<std::chrono::milliseconds>(std::max(longest, Duration::zero()));
  ::poll(waits.data(), waits.size(), static_cast<int>(milliseconds.count()));
  if (PQconsumeInput(connection_.get()) == 0) return own_fault();
  gather();
  return payloads;
}

}  // namespace perdure
