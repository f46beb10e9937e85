#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>

#include "journal/store.hpp"

namespace perdure {

// Makes the appends that a run's owner would.
struct RunAuthor {
  explicit RunAuthor(const std::string& id, std::string dag = "refunds", std::int64_t created_at = 1)
      : summary{.id = id, .dag = std::move(dag), .created_at = Timestamp(Duration(created_at))},
        head(empty_chain(id)) {}

  // One more record. The first append carries the summary.
  Append record(std::string content, Channel channel = Channel::kState, TaskNumber task = kWholeRun) {
    Append append{.run_id = summary.id, .expected_sequence = head.sequence};
    if (head.sequence == 0) append.summary = summary;
    append.records.push_back(seal(head, summary.created_at, "", channel, task, std::move(content)));
    append.head = head;
    return append;
  }

  Append enter(RunState state, std::uint32_t open_interrupts = 0) {
    summary.state = state;
    summary.open_interrupts = open_interrupts;
    Append append = record(std::string(name_of(state)));
    append.summary = summary;
    return append;
  }

  Append purge() {
    summary.purged = true;
    Append append = record("purge");
    append.summary = summary;
    return append;
  }

  RunSummary summary;
  ChainHead head;
};

// A path for a store, in a folder that goes away with this.
class ScratchStorePath {
 public:
  ScratchStorePath() : root_(testing::TempDir() + "perdure-store-XXXXXX") {
    PERDURE_CHECK(::mkdtemp(root_.data()) != nullptr);
  }
  ~ScratchStorePath() { std::filesystem::remove_all(root_); }
  ScratchStorePath(const ScratchStorePath&) = delete;
  ScratchStorePath& operator=(const ScratchStorePath&) = delete;

  std::string path() const { return root_ + "/data/store"; }

 private:
  std::string root_;
};

// A letter for each write: "a" if applied and "r" if refused. Or the error's message.
inline std::string commit_to(Store& store, const std::vector<Write>& writes) {
  const auto outcomes = store.commit(writes);
  if (!outcomes) return outcomes.error().message;
  std::string letters;
  for (const WriteOutcome outcome : *outcomes) letters += outcome == WriteOutcome::kApplied ? 'a' : 'r';
  return letters;
}

// The contents, each followed by a space. Or the error's message.
inline std::string record_contents(const Result<std::vector<StoredRecord>>& records) {
  if (!records) return records.error().message;
  std::string text;
  for (const StoredRecord& record : *records)
    text += (record.content ? record.content->bytes : "(purged)") + " ";
  return text;
}

}  // namespace perdure
