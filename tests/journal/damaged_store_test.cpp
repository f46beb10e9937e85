// A write that a crash tore is dropped. Any other damage is reported, and nothing is changed.

#include "engine/base/text.hpp"
#include "journal/rocksdb/log_frames.hpp"
#include "tests/journal/store_on_disk.hpp"
#include "tests/support/values.hpp"

namespace perdure {
namespace {

constexpr std::size_t kSector = 512;
constexpr std::size_t kLogBlock = 32768;

class DamagedStore : public StoreOnDisk {
 protected:
  static std::vector<std::string> names_with(const FolderImage& files, std::string_view part) {
    std::vector<std::string> names;
    for (const auto& [name, bytes] : files) {
      if (name.find(part) != std::string::npos) names.push_back(name);
    }
    return names;
  }

  // The error's message, if the store is refused untouched.
  std::string refusal_of(const FolderImage& files) {
    restore(files);
    std::string message = reopen();
    if (message.empty()) return "it opened, with " + record_contents(store->read_all("r1")).substr(0, 100);
    return image() == files ? message : "its files were changed";
  }

  testing::AssertionResult is_whole_or_reported(const FolderImage& files, const std::string& contents) {
    restore(files);
    if (const std::string message = reopen(); !message.empty()) {
      if (image() != files) return testing::AssertionFailure() << "its files were changed: " << message;
      return contains(message, "restore the data folder");
    }
    const std::string found = record_contents(store->read_all("r1"));
    if (found == contents) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "it opened, with: " << found.substr(0, 100);
  }

  // One command's work: it opens the store, commits and closes.
  void command(const std::string& content) {
    ASSERT_EQ(reopen(), "");
    ASSERT_EQ(commit_to(*store, {run.record(content)}), "a");
    store.reset();
  }

  // As a crash leaves them when RocksDB has begun a second log, and has yet to flush the first. RocksDB does
  // so only after 8 MiB, so one log is cut in two here.
  FolderImage crash_with_two_logs() {
    FolderImage files = crash_after({"one", "two", "three", "four"});
    std::string& first = file_ending(files, ".log");
    files["000099.log"] = first.substr(starts[2]);
    first.resize(starts[2]);
    return files;
  }
};

TEST_F(DamagedStore, ATornLastWriteLosesOnlyItself) {
  const FolderImage crashed = crash_after({"one", "two", std::string(100'000, 'x')});
  restore(crashed);
  ASSERT_EQ(reopen(), "");
  EXPECT_EQ(store->read_all("r1")->size(), 3U);

  const std::size_t last = starts.back();
  const std::vector<std::function<void(std::string&)>> tears = {
      [&](std::string& log) { log.resize(last + 3); },
      [&](std::string& log) { log.resize(32768); },
      [&](std::string& log) { log.pop_back(); },
      [&](std::string& log) { log.replace(last, 512, 512, '\0'); },
      [&](std::string& log) { log.replace(32768, 4096, 4096, '\0'); },
      [&](std::string& log) { log.replace(log.size() - 100, 100, 100, '?'); },
  };
  for (const auto& tear : tears) {
    FolderImage files = crashed;
    tear(file_ending(files, ".log"));
    restore(files);
    ASSERT_EQ(reopen(), "");
    EXPECT_EQ(commit_to(*store, {SetMetadata{"after", {}, "1"}}), "a");
    restore(image());  // A second crash must not lose what followed the first.
    ASSERT_EQ(reopen(), "");
    EXPECT_EQ(record_contents(store->read_all("r1")), "one two ");
    EXPECT_EQ(*store->metadata("after"), "1");
  }
}

TEST_F(DamagedStore, ATornOnlyWriteIsNotLaterTakenForDamage) {
  FolderImage files = crash_after({"torn"});
  file_ending(files, ".log").pop_back();
  restore(files);
  ASSERT_EQ(reopen(), "");
  EXPECT_EQ(commit_to(*store, {RunAuthor("r1").record("again")}), "a");
  restore(image());
  ASSERT_EQ(reopen(), "");
  EXPECT_EQ(record_contents(store->read_all("r1")), "again ");
}

TEST_F(DamagedStore, DamageInTheMiddleOfTheLogIsAnError) {
  const FolderImage crashed = crash_after({"one", "two", "three"});
  for (std::size_t offset = starts[1]; offset < starts[2]; ++offset) {
    FolderImage files = crashed;
    std::string& log = file_ending(files, ".log");
    log[offset] = static_cast<char>(~log[offset]);
    if (offset == starts[1]) log.replace(offset, 7, 7, '\0');  // RocksDB takes this for padding.
    restore(files);
    ASSERT_TRUE(contains(reopen(), ".log is corrupt at byte " + std::to_string(starts[1])));
    ASSERT_TRUE(image() == files);
  }
}

TEST_F(DamagedStore, DamageToATableIsAnError) {
  crash_after({"one"});
  store.reset();
  FolderImage files = image();
  ++file_ending(files, ".sst")[20];
  restore(files);
  ASSERT_EQ(reopen(), "");
  EXPECT_TRUE(contains(record_contents(store->read_all("r1")), "checksum mismatch"));
}

TEST_F(DamagedStore, ADamagedTableIsNeitherBackedUpNorMergedAndCommitsGoOn) {
  ASSERT_EQ(reopen(), "");
  const std::vector<Write> large{SetMetadata{"a", {}, std::string(100'000, 'a')},
                                 run.enter(RunState::kSuccess)};
  ASSERT_EQ(commit_to(*store, large), "aa");
  store.reset();
  FolderImage files = image();
  ++file_ending(files, ".sst")[20];
  restore(files);
  ASSERT_EQ(reopen(), "");
  const ScratchStorePath backup;

  EXPECT_TRUE(contains(store->back_up(backup.path(), Timestamp()).error().message, "checksum mismatch"));
  EXPECT_FALSE(std::filesystem::exists(backup.path() + "/BACKUP"));
  ASSERT_EQ(commit_to(*store, {run.purge()}), "a");
  EXPECT_TRUE(contains(store->reclaim().error().message, "checksum mismatch"));
  EXPECT_EQ(commit_to(*store, {SetMetadata{"z", {}, "1"}}), "a");
}

TEST_F(DamagedStore, AnyFlippedBitBeforeTheLastCommitIsAnError) {
  const FolderImage crashed = crash_after({"one", "two"});
  for (std::size_t offset = 0; offset < starts[1]; ++offset) {
    FolderImage files = crashed;
    char& byte = file_ending(files, ".log")[offset];
    byte = static_cast<char>(byte ^ (1 << (offset % 8)));
    ASSERT_TRUE(contains(refusal_of(files), ".log is corrupt at byte 0")) << offset;
  }
}

TEST_F(DamagedStore, SectorsThatAreZeroedLostOrMisplacedAreAnError) {
  const FolderImage crashed =
      crash_after({"one", std::string(3 * kLogBlock, 'x'), std::string(5000, 'y'), "four"});
  const std::vector<std::function<void(std::string&, std::size_t)>> harms = {
      [](std::string& log, std::size_t at) { log.replace(at, kSector, kSector, '\0'); },
      [](std::string& log, std::size_t at) { log.replace(at, kSector, kSector, '\xFF'); },
      [](std::string& log, std::size_t at) { log.erase(at, kSector); },
  };
  for (std::size_t at = 0; at + kSector <= starts[3];
       at += at % kLogBlock < 2 * kSector ? kSector : 31 * kSector) {
    for (const auto& harm : harms) {
      FolderImage files = crashed;
      harm(file_ending(files, ".log"), at);
      ASSERT_TRUE(contains(refusal_of(files), "later commits follow")) << at;
    }
  }
  for (std::size_t at = 0; at < 3 * kLogBlock; at += kLogBlock) {
    FolderImage files = crashed;
    file_ending(files, ".log").replace(at, kLogBlock, kLogBlock, '\0');
    EXPECT_TRUE(contains(refusal_of(files), "later commits follow")) << at;
    // Every checksum that is left is right.
    file_ending(files, ".log").erase(at, kLogBlock);
    EXPECT_TRUE(contains(refusal_of(files), "restore the data folder")) << at;
  }
}

TEST_F(DamagedStore, ACommitThatIsGoneWithoutATraceIsAnError) {
  FolderImage files = crash_after({"one", "two", "three"});
  file_ending(files, ".log").erase(starts[1], starts[2] - starts[1]);
  EXPECT_TRUE(contains(refusal_of(files), "commits are missing before byte " + std::to_string(starts[1])));
}

TEST_F(DamagedStore, AnEarlierLogThatIsCutShortOrMissingIsAnError) {
  command("flushed");
  const FolderImage crashed = crash_with_two_logs();
  restore(crashed);
  ASSERT_EQ(reopen(), "");
  ASSERT_EQ(record_contents(store->read_all("r1")), "flushed one two three four ");

  FolderImage files = crashed;
  for (std::string& log = file_ending(files, ".log"); !log.empty();) {
    log.pop_back();
    const bool between_commits = std::ranges::count(starts, log.size()) > 0;
    ASSERT_TRUE(contains(refusal_of(files), between_commits
                                                ? "commits are missing before byte 0 of 000099.log"
                                                : "later commits follow"))
        << log.size();
  }
  files.erase(names_with(files, ".log").front());
  EXPECT_TRUE(contains(refusal_of(files), "commits are missing before byte 0 of 000099.log"));
}

TEST_F(DamagedStore, ATornLogThatOutlivesItsRecoveryIsNotDamage) {
  FolderImage files = crash_after({"one", "torn"});
  const std::string name = names_with(files, ".log").front();
  files[name].pop_back();
  restore(files);
  ASSERT_EQ(reopen(), "");
  ASSERT_EQ(commit_to(*store, {SetMetadata{"after", {}, "1"}}), "a");
  FolderImage later = image();
  later[name] = files[name];  // Its removal had not reached the disk.
  restore(later);
  ASSERT_EQ(reopen(), "");
  EXPECT_EQ(record_contents(store->read_all("r1")), "one ");
  EXPECT_EQ(*store->metadata("after"), "1");
}

TEST_F(DamagedStore, NoDamageToTheManifestLosesACommitSilently) {
  crash_after({"one", "two"});
  RunAuthor purged("r2");
  ASSERT_EQ(commit_to(*store, {purged.enter(RunState::kSuccess)}), "a");
  ASSERT_EQ(reopen(), "");
  ASSERT_EQ(commit_to(*store, {purged.purge()}), "a");
  ASSERT_TRUE(store->reclaim());
  ASSERT_EQ(reopen(), "");
  const FolderImage merged = image();
  command("three");
  const FolderImage closed = image();
  const FolderImage crashed = crash_after({"four"});
  restore(crashed);
  ASSERT_EQ(reopen(), "");
  const FolderImage recovered = image();

  const std::vector<std::function<void(std::string&, std::size_t)>> harms = {
      [](std::string& edits, std::size_t at) { edits[at] = static_cast<char>(edits[at] ^ (1 << (at % 8))); },
      [](std::string& edits, std::size_t at) { edits.resize(at); },
      [](std::string& edits, std::size_t at) {
        std::fill(edits.begin() + std::ptrdiff_t(at), edits.end(), '\0');
      },
      [](std::string& edits, std::size_t at) { edits.replace(at, 7, 7, '\0'); },
  };
  for (const auto& [intact, contents] :
       {std::pair(&merged, "one two "), std::pair(&closed, "one two three "),
        std::pair(&crashed, "one two three four "), std::pair(&recovered, "one two three four ")}) {
    const std::string name(trim(intact->at("CURRENT")));
    for (std::size_t at = 0; at < intact->at(name).size(); at += 5) {
      for (std::size_t harm = 0; harm < harms.size(); ++harm) {
        FolderImage files = *intact;
        harms[harm](files[name], at);
        ASSERT_TRUE(is_whole_or_reported(files, contents))
            << "harm " << harm << " at byte " << at << " of " << name;
      }
    }
  }
}

TEST_F(DamagedStore, TwoEditsOfTheManifestMayBeTornTogether) {
  command("one");
  FolderImage files = crash_after({"two"});
  std::string& edits = files[std::string(trim(files["CURRENT"]))];
  std::size_t last = 0;
  read_log_records(edits, [&](std::string_view /*edit*/, std::size_t offset) { last = offset; });
  edits += std::string(kSector, '\0') + edits.substr(last);
  restore(files);
  ASSERT_EQ(reopen(), "");
  EXPECT_EQ(record_contents(store->read_all("r1")), "one two ");
}

TEST_F(DamagedStore, AManifestOrTableThatIsMissingIsAnError) {
  command("one");
  command("two");
  const FolderImage closed = image();
  for (const std::string_view kind : {"MANIFEST-", ".sst"}) {
    for (const std::string& name : names_with(closed, kind)) {
      FolderImage files = closed;
      files.erase(name);
      EXPECT_TRUE(contains(refusal_of(files), "is missing")) << name;
    }
  }
  for (const char* current : {"", "MANIFEST-000001\n", "FORMAT\n"}) {
    FolderImage files = closed;
    files["CURRENT"] = current;
    EXPECT_TRUE(contains(refusal_of(files), "the MANIFEST that CURRENT names is missing"));
  }
}

}  // namespace
}  // namespace perdure
