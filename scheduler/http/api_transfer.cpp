#include "scheduler/http/api_transfer.hpp"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "engine/base/text.hpp"
#include "scheduler/http/target.hpp"

namespace perdure {
namespace {

constexpr long kApiConnectSeconds = 10;
// Well under the server's idle time, so that a request never crosses the closing of its connection.
constexpr long kApiReuseSeconds = 30;

// The host in lower case, or "" if this is not a URL of the API.
std::string api_host_of(const std::string& url) {
  const std::string start = lowercase(url.substr(0, 8));
  if ((!start.starts_with("http://") && start != "https://") ||
      url.find_first_of("?#") != std::string::npos) {
    return "";
  }
  const std::unique_ptr<CURLU, void (*)(CURLU*)> parts(curl_url(), curl_url_cleanup);
  char* host = nullptr;
  if (curl_url_set(parts.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK ||
      curl_url_get(parts.get(), CURLUPART_HOST, &host, 0) != CURLUE_OK) {
    return "";
  }
  std::string name = lowercase(host);
  curl_free(host);
  return name;
}

bool names_this_machine(const std::string& host) {
  in_addr address{};
  if (inet_pton(AF_INET, host.c_str(), &address) == 1) return host.starts_with("127.") || host == "0.0.0.0";
  return host == "localhost" || host.ends_with(".localhost") || host == "[::1]" || host == "[::]";
}

}  // namespace

Result<void> set_up_api_transfers() {
  static const CURLcode outcome = curl_global_init(CURL_GLOBAL_DEFAULT);
  if (outcome == CURLE_OK) return {};
  return Error{errors::kConnection, fmt::format("cannot set up libcurl: {}", curl_easy_strerror(outcome))};
}

ApiTransfer::ApiTransfer(Endpoint endpoint)
    : endpoint_(std::move(endpoint)),
      shortcut_(endpoint_.socket_path),
      variables_(Environment::of_process()->snapshot()) {}

Result<void> ApiTransfer::prepare(const ApiRequest& request) {
  if (std::ranges::any_of(endpoint_.token, [](unsigned char c) { return c < ' ' || c == 0x7f; })) {
    return Error{errors::kUsage, "the token holds a line break or another control character; copy it again"};
  }
  if (endpoint_.url.empty() && endpoint_.socket_path.empty()) return socket_unreachable(ENOENT);
  std::string base = endpoint_.url.empty() ? "http://localhost" : endpoint_.url;
  const std::string host = api_host_of(base);
  if (host.empty()) {
    return Error{
        errors::kUsage,
        fmt::format("\"{}\" is not a server's URL; write it like http://HOST:PORT or https://HOST:PORT",
                    printable(base))};
  }
  base.erase(base.find_last_not_of('/') + 1);

  HttpRequest sent{.method = request.method, .url = base + format_request_target(request)};
  if (!endpoint_.token.empty()) sent.headers.push_back("Authorization: Bearer " + endpoint_.token);
  if (!request.body.empty()) {
    sent.headers.emplace_back("Content-Type: application/json");
    sent.body = request.body;
  }
  transfer_.clear();
  response_ = {.content_type = ""};
  has_head_ = false;
  if (const auto ready = transfer_.prepare(sent, variables_); !ready) {
    return Error{errors::kUsage, ready.error().message};
  }
  if (names_this_machine(host)) curl_easy_setopt(handle(), CURLOPT_PROXY, "");
  set_callbacks();
  return set_route();
}

// The API's responses have no limit on their size, and a stream is read as it comes.
void ApiTransfer::set_callbacks() {
  const curl_write_callback on_header = [](char* bytes, std::size_t, std::size_t count, void* self) {
    static_cast<ApiTransfer*>(self)->take_header({bytes, count});
    return count;
  };
  const curl_write_callback on_body = [](char* bytes, std::size_t, std::size_t count, void* self) {
    static_cast<ApiTransfer*>(self)->body().append(bytes, count);
    return count;
  };
  curl_easy_setopt(handle(), CURLOPT_HEADERFUNCTION, on_header);
  curl_easy_setopt(handle(), CURLOPT_HEADERDATA, this);
  curl_easy_setopt(handle(), CURLOPT_WRITEFUNCTION, on_body);
  curl_easy_setopt(handle(), CURLOPT_WRITEDATA, this);
  curl_easy_setopt(handle(), CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
}

Result<void> ApiTransfer::set_route() {
  // libcurl's own sockets would be inherited by child processes.
  const curl_opensocket_callback on_open = [](void*, curlsocktype, curl_sockaddr* address) {
    return ::socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
  };
  curl_easy_setopt(handle(), CURLOPT_OPENSOCKETFUNCTION, on_open);
  curl_easy_setopt(handle(), CURLOPT_CONNECTTIMEOUT, kApiConnectSeconds);
  curl_easy_setopt(handle(), CURLOPT_MAXAGE_CONN, kApiReuseSeconds);
  if (!endpoint_.url.empty()) return {};
  const auto path = shortcut_.find();
  if (!path) return socket_unreachable(path.error());
  curl_easy_setopt(handle(), CURLOPT_UNIX_SOCKET_PATH, path->c_str());
  return {};
}

// libcurl's message would speak of localhost and port 80.
Error ApiTransfer::socket_unreachable(int problem) const {
  return {errors::kConnection, fmt::format("{}: could not connect ({})", printable(endpoint_.socket_path),
                                           std::generic_category().message(problem))};
}

void ApiTransfer::take_header(std::string_view line) {
  if (line.starts_with("HTTP/")) {
    response_.headers.clear();  // Those were an interim response's.
  } else if (trim(line).empty()) {
    long status = 0;
    curl_easy_getinfo(handle(), CURLINFO_RESPONSE_CODE, &status);
    response_.status = static_cast<int>(status);
    has_head_ = status >= 200;
  } else if (const std::size_t colon = line.find(':'); colon != std::string_view::npos) {
    const auto& [name, value] =
        response_.headers.emplace_back(lowercase(line.substr(0, colon)), trim(line.substr(colon + 1)));
    if (name == "content-type") response_.content_type = value;
  }
}

bool ApiTransfer::is_event_stream() const {
  return has_head_ && response_.status == 200 && response_.content_type.starts_with("text/event-stream");
}

Result<ApiResponse> ApiTransfer::finish(int code) {
  const HttpOutcome outcome = transfer_.take_outcome(code);
  if (outcome) return std::move(response_);
  const std::string server = printable(endpoint_.url.empty() ? endpoint_.socket_path : endpoint_.url);
  const std::string& why = outcome.error().failure.message;
  if (outcome.error().sent) {
    return Error{errors::kOutcomeUnknown,
                 fmt::format("{}: {}; check whether it took effect before sending it again", server, why)};
  }
  long problem = 0;
  curl_easy_getinfo(handle(), CURLINFO_OS_ERRNO, &problem);
  if (endpoint_.url.empty() && problem != 0) return socket_unreachable(static_cast<int>(problem));
  return Error{errors::kConnection, fmt::format("{}: {}", server, why)};
}

}  // namespace perdure
