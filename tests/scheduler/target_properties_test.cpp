#include "scheduler/http/target.hpp"
#include "tests/engine/seeded_property.hpp"

namespace perdure {
namespace {

TEST(RequestTargets, CarryAnyTextInTheirPathAndQuery) {
  EXPECT_TRUE(holds_for_all([] {
    const ApiRequest sent{.path = {"runs", *awkward_text(), *awkward_text()},
                          .query = {{*awkward_text(), *awkward_text()}, {*awkward_text(), ""}}};
    ApiRequest received;
    RC_ASSERT(bool(parse_request_target(format_request_target(sent), received)));
    RC_ASSERT(received.path == sent.path);
    RC_ASSERT(received.query == sent.query);
  }));
}

}  // namespace
}  // namespace perdure
