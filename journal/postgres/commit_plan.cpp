#include "journal/postgres/commit_plan.hpp"

#include <fmt/core.h>

#include "journal/erasure.hpp"
#include "journal/postgres/member.hpp"
#include "journal/postgres/notices.hpp"
#include "journal/run_index.hpp"

namespace perdure {
namespace {

constexpr MemberId kCountShards = 32;

void add_put(PgStatement& statement, std::string_view part, const PgTable& rows) {
  if (rows.empty()) return;
  const std::string placeholders = statement.add(rows);
  statement.text += fmt::format(", perdure.put_{}({})", part, placeholders);
}

}  // namespace

Result<const RunPosition*> PgCommitPlan::position(const std::string& run_id) {
  if (const auto appended = runs_.find(run_id); appended != runs_.end())
    return &appended->second.now.position;
  const std::optional<PgBeliefs::Run>& stored = beliefs_.runs.at(run_id);
  return stored ? &stored->position : nullptr;
}

Result<std::optional<std::string>> PgCommitPlan::metadata_value(const std::string& name) {
  const auto changed = metadata_.find(name);
  return changed != metadata_.end() ? changed->second : beliefs_.metadata_rows.at(name);
}

Result<void> PgCommitPlan::change(const Append& append) {
  const auto [entry, is_first] = runs_.try_emplace(append.run_id);
  Appended& run = entry->second;
  if (is_first) run.now = beliefs_.runs.at(append.run_id).value_or(PgBeliefs::Run());
  run.now.position.head = append.head;
  if (const std::optional<RunSummary>& summary = append.summary) {
    run.summary = &*summary;
    run.now = {{append.head, summary->dag, summary->created_at, summary->purged}, summary->state};
    if (summary->purged) {
      PERDURE_TRY(change(erasure_of(append)));
      PERDURE_TRY(change(TakeMessages{append.run_id, UINT64_MAX}));
    }
  }
  for (const StoredRecord& record : append.records) run.records.push_back(&record);
  return {};
}

Result<void> PgCommitPlan::change(const SetMetadata& set) {
  metadata_[set.name] = set.value;
  return {};
}

Result<void> PgCommitPlan::change(const PostMessage& post) {
  mail_.emplace(post.run_id, Mail{post.body});
  return {};
}

Result<void> PgCommitPlan::change(const TakeMessages& take) {
  mail_.emplace(take.run_id, Mail{.through = take.through});
  return {};
}

void PgCommitPlan::take_cluster_write(const ClusterWrite& write) {
  if (const auto* announce = std::get_if<Announce>(&write)) {
    add_notice_pieces(notices_, *announce, notice_pieces_);
    return;
  }
  const auto& hold = std::get<SetLock>(write);
  holds_.add({member_, hold.name, hold.turn, hold.change,
              hold.change == SetLock::Change::kOffer ? hold.offer.lane : first_lane_of(hold.name),
              hold.offer.age});
}

void PgCommitPlan::add_runs(PgStatement& statement) const {
  PgTable created;
  PgTable moved;
  for (const auto& [id, run] : runs_) {
    const ChainHead& head = run.now.position.head;
    const RunSummary* summary = run.summary;
    const std::optional<PgBeliefs::Run>& before = beliefs_.runs.at(id);
    if (!before) {
      created.add({id, summary->dag, summary->created_at, summary->state, summary->open_interrupts,
                   summary->purged, summary->details, head.sequence, head.epoch, head.hash});
      continue;
    }
    const auto changed = [summary](auto field) {
      return summary ? std::optional(summary->*field) : std::nullopt;
    };
    moved.add({id, before->position.head.hash, before->position.head.epoch, before->state,
               changed(&RunSummary::state), changed(&RunSummary::open_interrupts),
               changed(&RunSummary::purged), changed(&RunSummary::details), head.sequence, head.epoch,
               head.hash});
  }
  add_put(statement, "new_runs", created);
  add_put(statement, "heads", moved);
}

void PgCommitPlan::add_records(PgStatement& statement) const {
  PgTable rows;
  for (const auto& [id, run] : runs_) {
    for (const StoredRecord* record : run.records) {
      const auto& [envelope, content] = *record;
      std::optional<std::string_view> salt;
      std::optional<std::string_view> bytes;
      if (content) {
        salt = as_chars(content->salt);
        bytes = content->bytes;
      }
      rows.add({envelope.sequence, envelope.epoch, envelope.time, envelope.version, envelope.channel,
                envelope.task, indexed_task(envelope.channel, envelope.task), id, envelope.actor,
                envelope.previous, envelope.content_digest, salt, bytes});
    }
  }
  add_put(statement, "records", rows);
}

void PgCommitPlan::add_counts(PgStatement& statement) const {
  std::map<std::pair<std::string, RunState>, std::int64_t> changes;
  for (const auto& [id, run] : runs_) {
    const std::optional<PgBeliefs::Run>& before = beliefs_.runs.at(id);
    if (before && before->state == run.now.state) continue;
    for (const std::string& scope : {count_scope(std::nullopt), count_scope(run.now.position.dag)}) {
      ++changes[{scope, run.now.state}];
      if (before) --changes[{scope, before->state}];
    }
  }
  PgTable rows;
  for (const auto& [counted, change] : changes) {
    if (change != 0) rows.add({counted.first, counted.second, member_ % kCountShards, change});
  }
  add_put(statement, "counts", rows);
}

PgStatement PgCommitPlan::statement(std::uint64_t made) const {
  PgStatement statement("SELECT perdure.begin_commit($1, $2)", {member_, made});
  PgTable metadata_rows;
  for (const auto& [name, value] : metadata_)
    metadata_rows.add({name, beliefs_.metadata_rows.at(name), value});
  add_put(statement, "cells", metadata_rows);
  add_runs(statement);
  add_records(statement);
  PgTable mail;
  for (const auto& [run_id, item] : mail_)
    mail.add({run_id, item.body, std::min<std::uint64_t>(item.through, INT64_MAX)});
  add_put(statement, "mail", mail);
  add_counts(statement);
  add_put(statement, "holds", holds_);
  add_put(statement, "notices", notices_);
  return statement;
}

void PgCommitPlan::remember(std::unordered_map<std::string, PgBeliefs::Run>& known) const {
  constexpr std::size_t kMostKnown = 50'000;  // Runs that went to other members are never heard of again.
  if (known.size() > kMostKnown) known.clear();
  for (const auto& [id, run] : runs_) {
    if (run.now.state == RunState::kQueued || run.now.state == RunState::kRunning) {
      known[id] = run.now;
    } else {
      known.erase(id);
    }
  }
}

}  // namespace perdure
