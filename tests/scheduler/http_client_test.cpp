#include <algorithm>

#include "scheduler/http/tcp_socket.hpp"
#include "tests/scheduler/http_fixture.hpp"

namespace perdure {
namespace {

using HttpApiClient = HttpFixture;

TEST_F(HttpApiClient, AnyTextArrivesAsItWasGiven) {
  serve();
  const ApiRequest sent{.method = "POST",
                        .path = {"echo", "..", "a/b c?#%+", "é", ""},
                        .query = {{"a&=", "1+1 = 2"}, {"empty", ""}},
                        .body = std::string("x\0y", 3)};
  for (const Endpoint& endpoint :
       {Endpoint{.socket_path = socket_path}, Endpoint{.url = url + "/", .token = "t"}}) {
    const auto client = make_api_client(endpoint);
    const ApiResponse response = *client->call(sent);
    EXPECT_EQ(response.body, sent.body);
    EXPECT_EQ(response.content_type, "application/json");
    EXPECT_EQ(std::ranges::count(response.headers, StringPairs::value_type("cache-control", "no-store")), 1);
    const ApiRequest got = handled().back();
    EXPECT_EQ(std::tie(got.method, got.path, got.query), std::tie(sent.method, sent.path, sent.query));
    EXPECT_EQ(got.bearer_token, endpoint.token);
    EXPECT_EQ(client->call({.method = "DELETE", .path = {"echo"}})->body, "");
    EXPECT_EQ(handled().back().method, "DELETE");
  }
  EXPECT_EQ(make_api_client({.url = url + "/prefix/"})->call(sent)->body, "prefix");
}

TEST_F(HttpApiClient, KeepsItsConnection) {
  serve();
  const auto client = make_api_client({.socket_path = socket_path});
  EXPECT_EQ(client->call({.method = "GET", .path = {"private"}})->status, 401);
  std::filesystem::remove(socket_path);
  EXPECT_EQ(client->call({.method = "POST"})->status, 200);
}

TEST_F(HttpApiClient, AtALongPathKeepsItsConnectionAndFindsTheNextServer) {
  socket_path += std::string(120, 's');
  const auto client = make_api_client({.socket_path = socket_path});
  EXPECT_EQ(client->call({.method = "POST"}).error().type, errors::kConnection);
  for (int i = 0; i < 2; ++i) {
    serve();
    EXPECT_EQ(client->call({.method = "POST"})->status, 200);
    on_loop([&] { server->shut_down([] {}); });
    EXPECT_EQ(client->call({.method = "POST"})->status, 200);
  }
}

TEST_F(HttpApiClient, DoesNotResendWhenAReusedConnectionDies) {
  serve();
  for (const Endpoint& endpoint : {Endpoint{.socket_path = socket_path}, Endpoint{.url = url}}) {
    const auto client = make_api_client(endpoint);
    EXPECT_EQ(client->call({.method = "GET"})->status, 200);
    EXPECT_EQ(client->call({.method = "POST", .path = {"drop"}, .body = "{}"}).error().type,
              errors::kOutcomeUnknown);
    EXPECT_EQ(client->call({.method = "GET"})->status, 200);
  }
  EXPECT_EQ(handled().size(), 6);
}

TEST_F(HttpApiClient, KnowsWhenNothingLeftAndFindsTheNextServer) {
  const auto client = make_api_client({.socket_path = socket_path});
  for (int i = 0; i < 2; ++i) {
    const Error error = client->call({.method = "POST"}).error();
    EXPECT_EQ(error.type, errors::kConnection);
    EXPECT_TRUE(contains(error.message, socket_path + ": could not connect (No such file"));
    serve();
    EXPECT_EQ(client->call({.method = "POST"})->status, 200);
    on_loop([&] { server.reset(); });
  }
  EXPECT_EQ(make_api_client({.url = url})->call({.method = "POST"}).error().type, errors::kConnection);
}

TEST_F(HttpApiClient, GetsLargeResponsesAndTheRefusalOfALargeRequest) {
  serve();
  for (const Endpoint& endpoint : {Endpoint{.socket_path = socket_path}, Endpoint{.url = url}}) {
    const auto client = make_api_client(endpoint);
    ApiRequest request{.method = "POST", .path = {"echo"}, .body = std::string(limits.body_bytes, 'a')};
    EXPECT_TRUE(client->call(request)->body == request.body);
    request.body += 'a';
    EXPECT_EQ(client->call(request)->status, 413);
    EXPECT_EQ(client->call({.method = "GET"})->status, 200);
  }
}

TEST_F(HttpApiClient, FollowsNoRedirect) {
  serve();
  auto response =
      std::async([&] { return make_api_client({.url = url})->call({.method = "GET", .path = {"hold"}}); });
  EXPECT_TRUE(eventually([&] { return held.size() == 1; }));
  on_loop([&] { held.at(0)->send({.status = 307, .headers = {{"Location", url + "/ping"}}}); });
  EXPECT_EQ(response.get()->status, 307);
  EXPECT_EQ(handled().size(), 1);
}

TEST_F(HttpApiClient, UsesNoProxyForThisMachine) {
  serve();
  ListeningTcpSocket proxy = *listen_on_tcp(":0");
  ::shutdown(proxy.socket.number(), SHUT_RD);  // It keeps the port, and refuses connections.
  const WireVariable through("http_proxy", "http://" + proxy.authority);
  const WireVariable lower("no_proxy", "");
  const WireVariable upper("NO_PROXY", "");
  const std::string by_name = "http://localhost" + url.substr(url.rfind(':'));
  for (const Endpoint& endpoint :
       {Endpoint{.socket_path = socket_path}, Endpoint{.url = url}, Endpoint{.url = by_name}}) {
    EXPECT_TRUE(make_api_client(endpoint)->call({.method = "GET"})) << endpoint.url;
  }
}

TEST_F(HttpApiClient, RefusesATokenOrUrlThatCannotWork) {
  serve();
  for (const Endpoint& endpoint :
       {Endpoint{.url = url, .token = "hush\r\nA: b"}, Endpoint{.url = url, .token = "hush\n"},
        Endpoint{.url = url.substr(7)}, Endpoint{.url = url + "/?a"}, Endpoint{.url = "http://"}}) {
    const Error error = make_api_client(endpoint)->call({.method = "GET"}).error();
    EXPECT_EQ(error.type, errors::kUsage) << endpoint.url;
    EXPECT_FALSE(contains(error.message, "hush"));
  }
  EXPECT_EQ(screened, 0);
}

}  // namespace
}  // namespace perdure
