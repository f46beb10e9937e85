#include "scheduler/host/env_file.hpp"

#include <sys/stat.h>

#include "tests/scheduler/folder_fixture.hpp"
#include "tests/support/values.hpp"

namespace perdure {
namespace {

class ReadingAnEnvFile : public DagFolderTest {
 protected:
  Result<Environment::Variables> read(std::string_view bytes) const {
    write("env", bytes);
    return read_env_file(at("env"));
  }
};

TEST_F(ReadingAnEnvFile, TakesWhatPeopleWrite) {
  using namespace std::string_literals;
  const std::vector<std::pair<std::string, Environment::Variables>> cases{
      {"", {}},
      {"# A=1\n\n  \nA=1\nB_2=\nA=3", {{"A", "3"}, {"B_2", ""}}},
      {"export A=1\n  export\tB = two words \nexport=3\nexported=4\n",
       {{"A", "1"}, {"B", "two words"}, {"export", "3"}, {"exported", "4"}}},
      {"A=a=b==\nB=a#b\nC=#a\nD=a # note\nE= # note\n",
       {{"A", "a=b=="}, {"B", "a#b"}, {"C", "#a"}, {"D", "a"}, {"E", ""}}},
      {"A=' a # \\n \" ' # note\nB=it's\nC=''", {{"A", " a # \\n \" "}, {"B", "it's"}, {"C", ""}}},
      {R"(A="a\n\"b\" \\ \$ \d")", {{"A", "a\n\"b\" \\ $ \\d"}}},
      {"A=\"one\r\n# two\r\n\"\r\nB='x\r\nC=y'\r\n", {{"A", "one\n# two\n"}, {"B", "x\nC=y"}}},
      {"A=1\nB=$A\nC=\"${A}\"", {{"A", "1"}, {"B", "$A"}, {"C", "${A}"}}},
      {"\xEF\xBB\xBFZ=1\r\n", {{"Z", "1"}}},
      {"\xFF\xFEZ\0=\0\xE9\0\r\0\n\0"s, {{"Z", "\xC3\xA9"}}}};
  for (const auto& [bytes, expected] : cases) {
    const auto variables = read(bytes);
    ASSERT_TRUE(variables) << bytes << variables.error().message;
    EXPECT_EQ(*variables, expected) << bytes;
  }
}

TEST_F(ReadingAnEnvFile, AnErrorGivesTheLineAndNoValue) {
  using namespace std::string_literals;
  const std::vector<std::pair<std::string, std::string>> cases{
      {"A='1\n2'\nhunter2\n", ":3: expected NAME=VALUE"},
      {"A=1\nhunter2/+x==\n", ":2: the name"},
      {"=hunter2", ":1: the name"},
      {"1A=hunter2", ":1: the name"},
      {"\nA=\"hunter2\nB=2\\", ":2: the quote that opens"},
      {"A='x'hunter2", ":1: text follows"},
      {"A=1\nB=hunter2\xE9\n", ":2: this is not text"},
      {"A=123\nB=hunter2\0\nC=1\n"s, ":2: this is not text"}};
  for (const auto& [bytes, expected] : cases) {
    const auto variables = read(bytes);
    ASSERT_FALSE(variables) << bytes;
    EXPECT_EQ(variables.error().type, errors::kUsage);
    EXPECT_TRUE(contains(variables.error().message, at("env") + expected));
    EXPECT_FALSE(contains(variables.error().message, "hunter2"));
  }
}

TEST_F(ReadingAnEnvFile, RefusesWhatIsNotAFile) {
  ASSERT_EQ(::mkfifo(at("pipe").c_str(), 0600), 0);
  for (const char* name : {"missing", "dags", "pipe"}) {
    const auto variables = read_env_file(at(name));
    ASSERT_FALSE(variables) << name;
    EXPECT_TRUE(contains(variables.error().message, at(name)));
  }
}

}  // namespace
}  // namespace perdure
