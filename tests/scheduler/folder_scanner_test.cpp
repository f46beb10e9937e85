#include "scheduler/services/folder/folder_scanner.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "engine/dag/recognise.hpp"
#include "tests/scheduler/folder_fixture.hpp"
#include "tests/support/values.hpp"

namespace perdure {
namespace {

class ScanningAFolder : public DagFolderTest {
 protected:
  std::string scan() { return summary(scanner_.scan()); }

  FolderScanner scanner_{at("dags/"), {}};
};

TEST_F(ScanningAFolder, ReportsOnlyWhatChanged) {
  for (const char* name : {"dags/b.yml", "dags/a.yaml", "dags/deep/er/c.YAML"}) write(name, kDag);
  write("dags/d.json", R"({"tasks": {"a": {"value": 1}}})");
  EXPECT_EQ(scan(), "+a.yaml +b.yml +d.json +deep/er/c.YAML");
  EXPECT_EQ(scan(), "");

  const auto written = std::filesystem::last_write_time(at("dags/a.yaml"));
  write("dags/a.yaml", kEditedDag);
  std::filesystem::last_write_time(at("dags/a.yaml"), written);
  write("dags/b.yml", kDag);
  std::filesystem::remove_all(at("dags/deep"));
  EXPECT_EQ(scan(), "+a.yaml -deep/er/c.YAML");
}

TEST_F(ScanningAFolder, PassesOverCopiesAndHiddenFiles) {
  for (const char* name : {"x.yaml~",
                           "#x.yaml#",
                           ".#x.yaml",
                           ".x.yaml",
                           "x.yaml.bak",
                           "x.bak.yaml",
                           "x.orig.yaml",
                           "x.OLD.yml",
                           "x_BACKUP_1.yaml",
                           "x_BASE_81.yaml",
                           "x_LOCAL_81.yaml",
                           "x_REMOTE_81.yaml",
                           "x copy.yaml",
                           "x copy 2.yaml",
                           "x - Copy.json",
                           "x - Copy (2).yaml",
                           "x (copy).yaml",
                           "x (another copy).yaml",
                           "Copy of x.yaml",
                           "x (1).yaml",
                           "x(1).yaml",
                           "x.sync-conflict-20260301-060000-ABC.yaml",
                           "x (Ana's conflicted copy 2026-03-01).yaml",
                           ".git/x.yaml",
                           "node_modules/p/x.yaml",
                           "team copy/x.yaml",
                           "team.bak/x.yaml",
                           "x.txt"}) {
    write(std::string("dags/") + name, kDag);
  }
  ASSERT_EQ(::mkfifo(at("dags/pipe.yaml").c_str(), 0600), 0);
  link("dags/to-pipe.yaml", "pipe.yaml");
  EXPECT_EQ(scan(), "");
  for (const char* name : {"backup.yaml", "db_backup_1.yaml", "db.backup.yaml", "copy.yaml", "s3-copy.yaml",
                           "old.yaml", "gold.yaml", "a.origin.yaml", "report 2.yaml", "\xFF.yaml"}) {
    EXPECT_TRUE(is_dag_file_name(name)) << name;
  }
}

TEST_F(ScanningAFolder, TellsDagsFromOtherFilesOfAnySize) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"tasks:\n  a: {value: 1}\n", "+x.yaml"},
      {"---\n# Indented.\n  \"tasks\": # two\n\n    a: {value: 1}\n", "+x.yaml"},
      {"{\"description\": \"a \\\" } b\",\n \"tasks\": {\"a\": {\"value\": 1}}}\n", "+x.yaml"},
      {"tasks: {a: {comand: [ls]}}\n", "!x.yaml"},
      {"tasks:\n  a: {value: 'unclosed}\n", "!x.yaml"},
      {"# caf\xE9\ntasks: {a: {value: 1}}\n", "!x.yaml"},
      {"schedule: '@daily'\ntasks: [a]\n", "!x.yaml"},
      {"defaults: {}\ntaks: {a: {value: 1}}\n", "!x.yaml"},
      {"schedule: '@daily'\nagents: {}\n", "!x.yaml"},
      {std::string(kInclude), ""},
      {"id: 7\ntasks:\n- buy milk\n", ""},
      {"- hosts: all\n  tasks: {a: b}\n", ""},
      {"project:\n  tasks: {a: b}\n", ""},
      {"{\"a\": {\"tasks\": {}}, \"tasks\": [1]}\n", ""},
      {"task: sweep\n", ""},
      {"schedule: weekly\n", ""},
      {"a: 'unclosed\n", ""},
      {std::string("\x89PNG\0\0\0\1", 8), ""},
      {"", ""}};
  for (const auto& [bytes, expected] : cases) {
    for (const std::string& padding : {std::string(), std::string(70'000, '\n')}) {
      write("dags/x.yaml", bytes + padding);
      EXPECT_EQ(summary(FolderScanner(at("dags"), {}).scan()), expected) << bytes << padding.size();
    }
  }
}

TEST_F(ScanningAFolder, AnOversizedFileIsABrokenDagOnlyIfItStartsLikeOne) {
  write("dags/dag.yaml", std::string(kDag) + "#");
  write("dags/data.json", "[1, 2");
  for (const char* name : {"dags/dag.yaml", "dags/data.json"}) {
    std::filesystem::resize_file(at(name), Limits::kFileBytes + 1);
  }
  EXPECT_EQ(scan(), "!dag.yaml");
}

TEST_F(ScanningAFolder, ADagStaysOneUntilItIsPlainlySomethingElse) {
  write("dags/a.yaml", kDag);
  EXPECT_EQ(scan(), "+a.yaml");
  for (const char* slip : {"", "a: 'unclosed", "taks: {a: {value: 1}}", "tasks:", "oops"}) {
    write("dags/a.yaml", slip);
    EXPECT_EQ(scan(), "!a.yaml") << slip;
  }
  write("dags/a.yaml", kInclude);
  EXPECT_EQ(scan(), "-a.yaml");
  write("dags/a.yaml", "a: 'unclosed");
  EXPECT_EQ(scan(), "");
}

TEST_F(ScanningAFolder, RemembersTheDagsOfAnEarlierProcess) {
  write("dags/broken.yaml", "a: 'unclosed");
  EXPECT_EQ(summary(FolderScanner(at("dags"), {at("dags/broken.yaml"), at("dags/gone.yaml")}).scan()),
            "!broken.yaml -gone.yaml");
}

TEST_F(ScanningAFolder, CompilesAgainWhenAnIncludeChanges) {
  write("dags/a.yaml", "include: [../shared.yaml]\n" + std::string(kDag));
  write("dags/b.yaml", kDag);
  EXPECT_EQ(scan(), "!a.yaml +b.yaml");
  EXPECT_EQ(scan(), "");
  write("shared.yaml", kInclude);
  EXPECT_EQ(scan(), "+a.yaml");
  EXPECT_EQ(scan(), "");
  std::filesystem::remove(at("shared.yaml"));
  EXPECT_EQ(scan(), "!a.yaml");
}

TEST_F(ScanningAFolder, FollowsLinksButListsNothingTwice) {
  write("dags/team/a.yaml", kDag);
  write("elsewhere/b.yaml", kDag);
  write("neighbour/c.yaml", kDag);
  link("dags/alias", "team");
  link("dags/alias.yaml", "team/a.yaml");
  link("dags/more", "../elsewhere");
  link("dags/team/back", "..");
  link("dags/up", "..");
  link("dags/self.yaml", "self.yaml");
  link("dags/dangling.yaml", "nothing");
  EXPECT_EQ(scan(), "+more/b.yaml +team/a.yaml");
}

TEST_F(ScanningAFolder, AMissingFolderRemovesNothing) {
  write("dags/a.yaml", kDag);
  EXPECT_EQ(scan(), "+a.yaml");
  std::filesystem::rename(at("dags"), at("away"));
  const FolderChange change = scanner_.scan();
  EXPECT_EQ(summary(change), "fault");
  EXPECT_TRUE(contains(change.fault, at("dags") + ": No such file"));
  std::filesystem::rename(at("away"), at("dags"));
  EXPECT_EQ(scan(), "");
}

TEST_F(ScanningAFolder, WhatCannotBeReadIsNotRemoved) {
  write("dags/a.yaml", kDag);
  write("dags/team/b.yaml", kDag);
  EXPECT_EQ(scan(), "+a.yaml +team/b.yaml");
  const auto set_modes = [&](mode_t mode) {
    for (const char* name : {"dags/a.yaml", "dags/team"}) ASSERT_EQ(::chmod(at(name).c_str(), mode), 0);
  };
  ::chmod(at("").c_str(), 0755);
  ::chmod(at("dags").c_str(), 0755);
  set_modes(0);
  // Root can read anything, so it scans as nobody.
  const uid_t user = ::geteuid();
  if (user == 0 && ::seteuid(65534) != 0) GTEST_SKIP() << "there is no other user to be";
  const FolderChange first = scanner_.scan();
  const FolderChange second = scanner_.scan();
  ASSERT_EQ(::seteuid(user), 0);
  set_modes(0700);

  EXPECT_EQ(summary(first), "!a.yaml");
  ASSERT_EQ(first.unreadable.size(), 2U);
  EXPECT_TRUE(contains(first.unreadable[1], "dags/team: Permission denied"));
  EXPECT_EQ(summary(second), "");
  EXPECT_TRUE(second.unreadable.empty());
  EXPECT_EQ(scan(), "+a.yaml");
}

}  // namespace
}  // namespace perdure
