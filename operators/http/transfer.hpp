#pragma once

#include <array>
#include <chrono>
#include <functional>
#include <optional>
#include <string_view>

#include "engine/calls/failure.hpp"
#include "operators/http/message.hpp"

struct curl_slist;  // NOLINT(readability-identifier-naming)

namespace perdure {

// No whole response came. The message names neither the request nor its URL, and is not masked.
struct HttpFailure {
  Failure failure;
  bool sent = false;  // Whether the server may have got the request.
};

using HttpOutcome = Result<HttpResponse, HttpFailure>;

// Converts a response's body to UTF-8, from the charset that it declares. That can take long, so the caller
// chooses the thread.
HttpOutcome with_decoded_body(HttpOutcome outcome);
inline std::size_t body_size(const HttpOutcome& outcome) { return outcome ? outcome->body.size() : 0; }

// A libcurl easy handle, and what it gathers during one request. It serves one request after another.
class HttpTransfer {
 public:
  // `may_send`, if given, is asked once a request has its connection. If it says no, the request fails
  // unsent.
  explicit HttpTransfer(std::function<bool()> may_send = {});
  HttpTransfer(const HttpTransfer&) = delete;
  HttpTransfer& operator=(const HttpTransfer&) = delete;
  ~HttpTransfer();

  void* handle() const { return handle_; }
  // Proxies and trusted certificates come from the variables. Errors are errors::kConfiguration.
  Result<void> prepare(const HttpRequest& request, const Environment::Snapshot& variables);
  // Runs inside libcurl, when the request has its connection.
  void when_connected(std::function<void()> connected) { progress_.connected = std::move(connected); }
  bool has_begun() const { return progress_.beginnings > 0; }
  // Of the last piece that passed HttpRequest::is_progress.
  std::optional<std::chrono::steady_clock::time_point> progressed_at() const {
    return progress_.progressed_at;
  }
  // When libcurl has ended the request with this code.
  HttpOutcome take_outcome(int code);
  // Forgets the request.
  void clear();

 private:
  struct Progress {
    HttpResponse response;
    std::function<void()> connected;
    int beginnings = 0;
    bool keep_body = true;
    bool url_is_secret = false;
    bool too_large = false;
    decltype(HttpRequest::on_stream) on_stream;
    decltype(HttpRequest::is_progress) is_progress = nullptr;
    std::optional<std::chrono::steady_clock::time_point> progressed_at;
    bool keeps_stream = false;
    bool has_body = false;
    bool has_enough = false;
  };

  void configure(const Environment::Variables& variables);
  void set_method_and_body(const HttpRequest& request);
  void set_headers(const HttpRequest& request);
  bool begin();
  bool take_header(std::string_view line);
  bool take_body(std::string_view bytes);
  void read_status();
  Failure explain(int code) const;

  void* handle_;
  std::function<bool()> may_send_;
  curl_slist* headers_ = nullptr;
  Environment::Snapshot configured_for_;
  Progress progress_;
  std::array<char, 256> error_text_{};
};

}  // namespace perdure
