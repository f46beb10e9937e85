#include "engine/replay/proof.hpp"

#include <gtest/gtest.h>

#include <initializer_list>

namespace perdure {
namespace {

using enum Delivery;

TEST(Outcomes, OfStatuses) {
  const auto expect = [](Delivery delivery, std::initializer_list<int> statuses) {
    for (const int status : statuses) {
      EXPECT_EQ(delivery_of_status(status, false), delivery) << status;
      EXPECT_EQ(delivery_of_status(status, true), status == 503 ? kRefused : delivery) << status;
    }
  };
  expect(kSucceeded, {200, 201, 202, 204, 299});
  expect(kRefused, {307, 308, 400, 401, 402, 404, 408, 422, 429, 498, 501});
  expect(kObjected, {409});
  expect(kUnknown, {0, 100, 300, 301, 302, 303, 304, 499, 500, 502, 503, 504, 520, 524, 599, 999});
}

TEST(Outcomes, OfJsonRpcErrors) {
  for (const int code : {-32700, -32600, -32601, -32602, -32020, -32021, -32022})
    EXPECT_EQ(delivery_of_rpc_error(code), kRefused) << code;
  for (const int code : {-32603, -32000, -32001, -32002, -1, 0, 400, 408})
    EXPECT_EQ(delivery_of_rpc_error(code), kUnknown) << code;
}

TEST(Outcomes, OfExitCodes) {
  EXPECT_EQ(delivery_of_exit_code(0), kSucceeded);
  EXPECT_EQ(delivery_of_exit_code(199), kRefused);
  for (const int code : {1, 2, 28, 75, 126, 127, 198, 200, 255})
    EXPECT_EQ(delivery_of_exit_code(code), kErrored) << code;
  for (const int code : {134, 137, 139, 143}) EXPECT_EQ(delivery_of_exit_code(code), kUnknown) << code;
}

}  // namespace
}  // namespace perdure
