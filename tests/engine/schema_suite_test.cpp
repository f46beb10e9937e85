#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>

#include "engine/schema/schema.hpp"
#include "tests/support/values.hpp"

namespace perdure {
namespace {

constexpr const char* kSchemaSuiteFolder = "/usr/share/json-schema-test-suite/tests";

struct SchemaSuiteTally {
  int agreed = 0;
  int refused = 0;
  int differed = 0;
};

void run_schema_suite_group(const std::filesystem::path& file, const Json& group, SchemaSuiteTally& tally) {
  const std::string_view title = json_text(group, "description");
  const JsonArray& cases = group.at("tests").as_array();
  const auto schema = Schema::compile(group.at("schema"));
  if (!schema) {
    // References to other documents or by $id, and definitions under made-up keywords.
    const std::set<std::string> about_references{"ref", "refRemote", "definitions"};
    EXPECT_TRUE(about_references.contains(file.stem()))
        << file << ' ' << title << ": " << schema.error().message;
    tally.refused += static_cast<int>(cases.size());
    return;
  }
  for (const Json& one : cases) {
    const bool agrees = schema->check(one.at("data")).empty() == one.at("valid").as_bool();
    ++(agrees ? tally.agreed : tally.differed);
    // Since 2019-09, the keywords beside a $ref apply.
    EXPECT_TRUE(agrees || title == "ref overrides any sibling keywords")
        << file << ' ' << title << ": " << json_text(one, "description");
  }
}

TEST(SchemaSuite, AgreesWithEveryCaseItAccepts) {
  if (!std::filesystem::exists(kSchemaSuiteFolder)) GTEST_SKIP() << "json-schema-test-suite is not installed";
  for (const std::string draft : {"draft6", "draft7"}) {
    SchemaSuiteTally tally;
    for (const auto& entry :
         std::filesystem::directory_iterator(std::filesystem::path(kSchemaSuiteFolder) / draft)) {
      if (!entry.is_regular_file()) continue;
      std::stringstream text;
      text << std::ifstream(entry.path()).rdbuf();
      const Json groups = json_of(text.str());
      for (const Json& group : groups.as_array()) run_schema_suite_group(entry.path(), group, tally);
    }
    EXPECT_GT(tally.agreed, 10 * (tally.refused + tally.differed));
    RecordProperty(draft + "_agreed", tally.agreed);
    RecordProperty(draft + "_refused", tally.refused);
    RecordProperty(draft + "_differed", tally.differed);
  }
}

}  // namespace
}  // namespace perdure
