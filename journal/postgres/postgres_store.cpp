#include "journal/postgres/postgres_store.hpp"

#include <fmt/core.h>
#include <libpq-fe.h>
#include <unistd.h>

#include "journal/postgres/erase.hpp"
#include "journal/postgres/reads.hpp"
#include "journal/postgres/schema.hpp"
#include "journal/postgres/writer.hpp"
#include "journal/rocksdb/copy.hpp"

namespace perdure {
namespace {

// The store as it stood at one moment.
class PgSnapshot final : public PgReads {
 public:
  PgSnapshot(const PgLink& link, PgConnection& in_transaction) : link_(link), connection_(in_transaction) {}

  Result<std::vector<WriteOutcome>> commit(std::span<const Write> /*writes*/) override { return only_read(); }
  Result<void> reclaim() const override { return only_read(); }
  Result<std::uint64_t> back_up(const std::string& directory, Timestamp now) const override {
    return back_up_by_copying(*this, directory, now);
  }

 private:
  static Error only_read() { return {errors::kStore, "a snapshot can only be read"}; }

  Result<PgRows> run(const PgStatement& statement) const override {
    auto rows = connection_.run(statement);
    if (!rows) return link_.error_of(rows.error());
    return *std::move(rows);
  }

  const PgLink& link_;
  PgConnection& connection_;
};

class PostgresStore final : public PgReads {
 public:
  PostgresStore(std::unique_ptr<PgLink> link, std::unique_ptr<PgMember> member)
      : link_(std::move(link)), member_(std::move(member)), writer_(*link_, *member_) {}

  Result<std::vector<WriteOutcome>> commit(std::span<const Write> writes) override {
    return writer_.commit(writes);
  }
  Membership* membership() const override { return member_.get(); }

  Result<void> reclaim() const override { return erase_purged_rows(*this, *link_); }

  Result<std::uint64_t> back_up(const std::string& directory, Timestamp now) const override {
    const auto connection = link_->connect();
    if (!connection) return link_->error_of(connection.error());
    // The transaction is idle whenever the copy is being written.
    if (const auto begun = (*connection)
                               ->run_script("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; "
                                            "SET LOCAL idle_in_transaction_session_timeout = 0");
        !begun)
      return link_->error_of(begun.error());
    return PgSnapshot(*link_, **connection).back_up(directory, now);
  }

 private:
  Result<PgRows> run(const PgStatement& statement) const override { return link_->run(statement); }

  std::unique_ptr<PgLink> link_;
  std::unique_ptr<PgMember> member_;
  PgWriter writer_;
};

std::string name_of_this_process() {
  std::array<char, 256> host{};
  ::gethostname(host.data(), host.size() - 1);
  return fmt::format("process {} on {}", ::getpid(), host.data());
}

}  // namespace

bool is_postgres_url(std::string_view text) {
  return text.starts_with("postgresql://") || text.starts_with("postgres://");
}

Result<std::string> describe_postgres_url(const std::string& url) {
  // libpq's own message would quote the password.
  const std::unique_ptr<PQconninfoOption, void (*)(PQconninfoOption*)> options(
      is_postgres_url(url) ? PQconninfoParse(url.c_str(), nullptr) : nullptr, PQconninfoFree);
  std::map<std::string_view, std::string> given;
  for (const PQconninfoOption* option = options.get(); option != nullptr && option->keyword != nullptr;
       ++option) {
    if (option->val != nullptr) given[option->keyword] = option->val;
  }
  std::string address = fmt::format("postgresql://{}{}{}/{}", given["host"], given["port"].empty() ? "" : ":",
                                    given["port"], given["dbname"]);
  // A / or @ in a password that was not encoded leaves pieces of it in these.
  if (options && address.find('@') == std::string::npos &&
      given["port"].find_first_not_of("0123456789,") == std::string::npos)
    return address;
  return Error{
      errors::kUsage,
      "the store must be a URL such as postgresql://USER@HOST:PORT/DATABASE, with special characters "
      "percent-encoded and only parameters that libpq knows"};
}

Result<std::unique_ptr<Store>> open_postgres_store(const PostgresOptions& options) {
  PERDURE_ASSIGN(const std::string address, describe_postgres_url(options.url));
  PERDURE_TRY(migrate_postgres(PgLink(options.url, address), postgres_migrations()));
  auto link = std::make_unique<PgLink>(options.url, address);
  PERDURE_ASSIGN(auto member, PgMember::join(*link, options.kind, name_of_this_process(), options.lease));
  return std::make_unique<PostgresStore>(std::move(link), std::move(member));
}

Result<void> empty_postgres_store(const std::string& url, std::string_view kept_key) {
  PERDURE_ASSIGN(const std::string address, describe_postgres_url(url));
  const PgLink link(url, address);
  PERDURE_TRY(
      link.run(PgStatement("TRUNCATE perdure.runs, perdure.records, perdure.counts, perdure.mailboxes, "
                           "perdure.messages, perdure.holds")));
  PERDURE_TRY(link.run(PgStatement("DELETE FROM perdure.cells WHERE name <> $1", {kept_key})));
  return {};
}

}  // namespace perdure
