#include "journal/audit.hpp"

#include <rocksdb/db.h>

#include "engine/base/text.hpp"
#include "journal/export.hpp"
#include "journal/record_codec.hpp"
#include "journal/rocksdb/layout.hpp"
#include "journal/rocksdb/rocksdb_store.hpp"
#include "tests/journal/run_author.hpp"
#include "tests/support/values.hpp"

namespace perdure {
namespace {

class Audit : public testing::Test {
 protected:
  Audit() {
    trail.run = {{.id = "r1", .dag = "refunds", .state = RunState::kFailed}, empty_chain("r1")};
    add(RunCreated{.dag = "refunds"}, R"(ana ","content": é)");
    add(Logged{1, "line\n\"one\""}, "", 1);
    add(AttemptStarted{"settle"}, "", 1);
    add(RunEnded{RunState::kFailed});
  }

  void add(const RecordBody& body, std::string actor = "", TaskNumber task = kWholeRun) {
    const Timestamp time(Duration(1'772'344'800'000'007 + (1234 * std::ssize(trail.records))));
    trail.records.push_back(seal(trail.run.head, time, std::move(actor), static_cast<Channel>(body.index()),
                                 task, encode_content(body)));
  }

  void purge() {
    for (StoredRecord& record : trail.records) record.content.reset();
    add(RunPurged{PurgeCause::kRetention, RunState::kFailed});
    trail.run.summary.purged = true;
  }

  static std::string told(const std::optional<ChainFault>& fault) {
    return fault ? describe(*fault) : "sound";
  }
  std::string of_store(std::optional<Digest> trusted = {}) const {
    return told(audit_trail(trail, trusted).fault);
  }
  static std::string of_file(std::string text, std::optional<Digest> trusted = {}) {
    std::FILE* file = ::fmemopen(text.data(), text.size(), "r");
    const Result<ExportCheck> check = check_export(file, trusted);
    std::fclose(file);
    return check ? told(check->found.fault) : "error: " + check.error().message;
  }

  Trail trail;
};

TEST_F(Audit, AnyChangedByteOfAnExportIsFoundOnItsLine) {
  for (const bool purged : {false, true}) {
    if (purged) purge();
    const std::string text = export_text(trail);
    ASSERT_EQ(of_file(text), "sound");
    std::size_t line = 0;
    for (std::size_t at = 0; at < text.size(); line += text[at++] == '\n' ? 1 : 0) {
      for (const int flip : {0x01, 0x20, 0x80}) {
        std::string changed = text;
        changed[at] = static_cast<char>(changed[at] ^ flip);
        const std::string verdict = of_file(changed);
        EXPECT_NE(verdict, "sound") << at;
        if (line > 0) {
          EXPECT_TRUE(verdict.starts_with("record " + std::to_string(line) + " ")) << at << verdict;
        }
      }
    }
  }
}

TEST_F(Audit, AnExportThatIsCutAnywhereIsNotSound) {
  const std::string text = export_text(trail);
  for (std::size_t size = 1; size + 1 < text.size(); ++size)
    EXPECT_NE(of_file(text.substr(0, size)), "sound") << size;
}

TEST_F(Audit, LinesThatAreDroppedSwappedOrAddedAreFound) {
  const std::vector<std::string> lines = split(export_text(trail), '\n');
  const auto of_lines = [&](std::initializer_list<std::size_t> order) {
    std::string text;
    for (const std::size_t line : order) text += lines[line] + "\n";
    return of_file(text);
  };
  EXPECT_EQ(of_lines({0, 1, 3, 4}), "record 2 is missing or out of place");
  EXPECT_EQ(of_lines({0, 1, 3, 2, 4}), "record 2 is missing or out of place");
  EXPECT_EQ(of_lines({0, 1, 2, 3}), "record 4 is missing");
  EXPECT_EQ(of_lines({0, 1, 2, 3, 4, 4}), "record 5 is missing or out of place");
}

TEST_F(Audit, AnExportSurvivesWindowsLineEndsAndAByteOrderMark) {
  std::string text = "\xEF\xBB\xBF";
  for (const std::string& line : split(export_text(trail), '\n')) text += line + "\r\n";
  EXPECT_EQ(of_file(text + "\r\n"), "sound");
}

TEST_F(Audit, ContentMayBeGoneOnlyThroughAPurge) {
  const std::optional<Content> content = std::exchange(trail.records[1].content, std::nullopt);
  EXPECT_EQ(of_store(), "record 2 has lost its content, though the run was not purged");
  EXPECT_EQ(of_file(export_text(trail)), of_store());
  purge();
  EXPECT_EQ(of_store(), "sound");
  trail.records[1].content = content;
  EXPECT_EQ(of_store(), "record 2 still has its content, though the run was purged");
}

TEST_F(Audit, OnlyATrustedHeadShowsAWholeRewriteOrATrailCutShort) {
  const Digest trusted = trail.run.head.hash;
  const Trail whole = trail;
  trail.records.pop_back();
  trail.run.head = {3, 0, hash_of(trail.records.back().envelope)};
  EXPECT_EQ(of_file(export_text(trail)), "sound");
  EXPECT_TRUE(contains(of_file(export_text(trail), trusted), "cut short or rewritten"));
  add(RunEnded{RunState::kSuccess});
  trail.run.summary.state = RunState::kSuccess;
  EXPECT_EQ(of_store(), "sound");
  EXPECT_TRUE(contains(of_store(trusted), "cut short or rewritten"));

  trail = whole;
  purge();
  EXPECT_EQ(of_store(trusted), "sound");
}

TEST_F(Audit, AListThatShowsAnotherEndingIsFound) {
  trail.run.summary.state = RunState::kSuccess;
  EXPECT_EQ(of_store(), "it is listed as success, which its records do not say");
}

TEST_F(Audit, ALaterFormatIsRefusedByName) {
  EXPECT_TRUE(contains(of_file(R"({"perdure_export":3})"), "has format 3"));
}

TEST_F(Audit, AnExportHasTheFormatOfItsLatestRecord) {
  Digest previous = empty_chain("r1").hash;
  for (StoredRecord& record : trail.records) {
    record.envelope.version = 1;
    record.envelope.previous = previous;
    previous = hash_of(record.envelope);
  }
  trail.run.head.hash = previous;
  std::string text = export_text(trail);
  EXPECT_TRUE(text.starts_with(R"({"perdure_export":1,)"));
  EXPECT_EQ(of_file(text), "sound");
  EXPECT_TRUE(contains(of_file(text.replace(text.find('1'), 1, "0")), "not that of an export"));

  add(Logged{1, "later"}, "", 1);
  EXPECT_TRUE(export_text(trail).starts_with(R"({"perdure_export":2,)"));
  EXPECT_EQ(of_file(export_text(trail), previous), "sound");
  EXPECT_EQ(of_store(previous), "sound");
}

TEST_F(Audit, OfTwoRowsEditedInRocksDbTheFirstIsNamed) {
  const ScratchStorePath scratch;
  ASSERT_EQ(commit_to(**open_rocksdb_store(scratch.path()),
                      {Append{"r1", 0, trail.run.head, trail.records, trail.run.summary}}),
            "a");
  {
    rocksdb::DB* opened = nullptr;
    ASSERT_TRUE(rocksdb::DB::Open({}, scratch.path(), &opened).ok());
    const std::unique_ptr<rocksdb::DB> db(opened);
    trail.records[1].envelope.actor = "someone else";
    trail.records[3].content->bytes = encode_content(RunEnded{RunState::kSuccess});
    for (const StoredRecord& record : trail.records) {
      const Envelope& envelope = record.envelope;
      ASSERT_TRUE(db->Put({}, record_key(1, envelope.channel, envelope.task, envelope.sequence),
                          encode_record_row(record))
                      .ok());
    }
  }
  trail = **(*open_rocksdb_store(scratch.path()))->read_trail("r1");
  EXPECT_EQ(of_store(), "record 2 does not match the hash that the next record holds");
}

}  // namespace
}  // namespace perdure
