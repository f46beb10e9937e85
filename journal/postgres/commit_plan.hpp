#pragma once

#include <map>
#include <unordered_map>

#include "journal/postgres/statement.hpp"
#include "journal/write_rules.hpp"

namespace perdure {

// What a member believes of the rows that a commit is about.
struct PgBeliefs {
  struct Run {
    RunPosition position;
    RunState state = RunState::kQueued;
  };
  std::unordered_map<std::string, std::optional<Run>> runs;
  std::unordered_map<std::string, std::optional<std::string>> metadata_rows;
};

// Turns the writes that the rules accept into one statement, which fails unless the beliefs hold. They must
// cover every run and metadata key that the writes name, and outlive it, as must the writes.
class PgCommitPlan final : public WriteTarget {
 public:
  PgCommitPlan(const PgBeliefs& beliefs, MemberId member) : beliefs_(beliefs), member_(member) {}

  Result<const RunPosition*> position(const std::string& run_id) override;
  Result<std::optional<std::string>> metadata_value(const std::string& name) override;
  Result<void> change(const Append& append) override;
  Result<void> change(const SetMetadata& set) override;
  Result<void> change(const PostMessage& post) override;
  Result<void> change(const TakeMessages& take) override;
  void take_cluster_write(const ClusterWrite& write) override;

  // `made` counts the member's commits before this one.
  PgStatement statement(std::uint64_t made) const;
  // Keeps how the runs stand afterwards, for those that are likely to be appended to again.
  void remember(std::unordered_map<std::string, PgBeliefs::Run>& known) const;

 private:
  struct Appended {
    PgBeliefs::Run now;
    const RunSummary* summary = nullptr;
    std::vector<const StoredRecord*> records;
  };
  struct Mail {
    std::optional<std::string_view> body;
    std::uint64_t through = 0;
  };

  void add_runs(PgStatement& statement) const;
  void add_records(PgStatement& statement) const;
  void add_counts(PgStatement& statement) const;

  const PgBeliefs& beliefs_;
  const MemberId member_;
  // All members lock rows in one order, so that none waits for another in a circle.
  std::map<std::string, Appended> runs_;
  std::map<std::string, std::optional<std::string>> metadata_;
  std::multimap<std::string, Mail> mail_;
  PgTable holds_;
  PgTable notices_;
  std::uint64_t notice_pieces_ = 0;
};

// Under which the table `counts` has a DAG's runs, or all.
inline std::string count_scope(std::optional<std::string_view> dag) {
  return dag ? "d" + std::string(*dag) : "";
}

}  // namespace perdure
