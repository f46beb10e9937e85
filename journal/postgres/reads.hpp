#pragma once

#include <functional>

#include "journal/postgres/statement.hpp"
#include "journal/store.hpp"

namespace perdure {

inline constexpr std::string_view kPgRunColumns =
    "id, dag, created_at, state, open_interrupts, purged, details, sequence, epoch, hash";
// Of a row that begins with those.
Result<StoredRun> run_in(const PgRows& rows, int row);

// The reading half of a store. Each read is one statement, and so sees only whole commits.
class PgReads : public Store {
 public:
  Result<std::optional<StoredRun>> find(std::string_view run_id) const final;
  Result<std::vector<RunSummary>> list(const RunFilter& filter) const final;
  Result<std::map<RunState, std::uint64_t>> count(std::optional<std::string_view> dag) const final;
  Result<std::vector<StoredRecord>> read(std::string_view run_id, Channel channel, TaskNumber task,
                                         std::uint64_t after) const final;
  Result<std::optional<Trail>> read_trail(std::string_view run_id) const final;
  Result<std::optional<std::string>> metadata(std::string_view name) const final;
  Result<std::map<std::string, std::string>> metadata_from(std::string_view prefix, std::string_view from,
                                                           std::size_t limit) const final;
  Result<std::map<std::string, std::string>> metadata_before(std::string_view prefix,
                                                             std::optional<std::string_view> before,
                                                             std::size_t limit) const final;
  Result<std::vector<Message>> mailbox(std::string_view run_id) const final;
  Result<std::vector<std::string>> runs_with_mail() const final;

 private:
  Result<std::map<std::string, std::string>> metadata_between(std::string_view first,
                                                              const std::optional<std::string>& end,
                                                              std::string_view order,
                                                              std::size_t limit) const;
  virtual Result<PgRows> run(const PgStatement& statement) const = 0;
};

}  // namespace perdure
