#include "scheduler/http/client.hpp"

#include <curl/curl.h>
#include <fmt/core.h>

#include <algorithm>

#include "engine/base/json.hpp"
#include "engine/base/text.hpp"
#include "scheduler/http/api_transfer.hpp"

namespace perdure {
namespace {

// The server's typed error, or one made from what something else answered in its place.
Error stream_refusal(const ApiResponse& response) {
  const auto body = parse_json(response.body);
  const Json* error = body ? json_member(*body, "error") : nullptr;
  if (error != nullptr && !json_text(*error, "type").empty()) {
    return {std::string(json_text(*error, "type")), std::string(json_text(*error, "message"))};
  }
  return {errors::kHttpStatus,
          fmt::format("the server answered with status {} and no event stream; check its URL: {}",
                      response.status, printable(abbreviate(repair_utf8(response.body), 200)))};
}

class CurlEventReader final : public EventReader {
 public:
  explicit CurlEventReader(Endpoint endpoint) : transfer_(std::move(endpoint)), multi_(curl_multi_init()) {}
  CurlEventReader(const CurlEventReader&) = delete;
  CurlEventReader& operator=(const CurlEventReader&) = delete;

  ~CurlEventReader() override {
    curl_multi_remove_handle(multi_, transfer_.handle());
    curl_multi_cleanup(multi_);
  }

  Result<void> open(ApiRequest request) {
    request_ = std::move(request);
    PERDURE_TRY(transfer_.prepare(request_));
    if (curl_multi_add_handle(multi_, transfer_.handle()) != CURLM_OK) code_ = CURLE_FAILED_INIT;
    for (receive(); !code_ && !transfer_.is_event_stream(); receive())
      wait_for_input(std::chrono::seconds(1));
    if (transfer_.is_event_stream()) return {};
    PERDURE_ASSIGN(const ApiResponse response, transfer_.finish(*code_));
    return stream_refusal(response);
  }

  Got next(std::string& data, std::chrono::milliseconds wait) override {
    using std::chrono::milliseconds;
    const auto start = std::chrono::steady_clock::now();
    if (take_event(data)) return Got::kEvent;
    while (true) {
      receive();
      if (take_event(data)) return Got::kEvent;
      if (code_) return Got::kEnd;
      const auto waited = std::chrono::floor<milliseconds>(std::chrono::steady_clock::now() - start);
      if (waited >= wait) return Got::kNothingYet;
      wait_for_input(std::min<milliseconds>(wait - waited, std::chrono::minutes(1)));
    }
  }

 private:
  void receive() {
    if (code_) return;
    int count = 0;
    if (curl_multi_perform(multi_, &count) != CURLM_OK) code_ = CURLE_RECV_ERROR;
    if (const CURLMsg* ended = curl_multi_info_read(multi_, &count)) code_ = ended->data.result;
  }

  void wait_for_input(std::chrono::milliseconds wait) {
    if (curl_multi_poll(multi_, nullptr, 0, static_cast<int>(wait.count()), nullptr) != CURLM_OK) {
      code_ = CURLE_RECV_ERROR;
    }
  }

  // An event counts once the blank line after it has come, so one that was cut off is never given out.
  bool take_event(std::string& data) {
    std::string& text = transfer_.body();
    for (std::size_t end = 0; (end = text.find('\n', searched_)) != std::string::npos;) {
      const std::string_view line = trim(std::string_view(text).substr(line_start_, end - line_start_));
      line_start_ = searched_ = end + 1;
      if (line.starts_with("data:")) {
        if (!data_.empty()) data_ += '\n';
        data_ += trim(line.substr(5));
      } else if (line.empty() && !data_.empty()) {
        data = std::exchange(data_, {});
        return true;
      }
    }
    text.erase(0, std::exchange(line_start_, 0));
    searched_ = text.size();
    return false;
  }

  ApiRequest request_;
  ApiTransfer transfer_;
  CURLM* multi_;
  std::optional<CURLcode> code_;  // Once the response has ended.
  std::size_t line_start_ = 0;
  std::size_t searched_ = 0;
  std::string data_;
};

class CurlApiClient final : public ApiClient {
 public:
  explicit CurlApiClient(Endpoint endpoint) : endpoint_(std::move(endpoint)) {}

  Result<ApiResponse> call(const ApiRequest& request) override {
    PERDURE_TRY(set_up_api_transfers());
    if (!transfer_) transfer_.emplace(endpoint_);
    PERDURE_TRY(transfer_->prepare(request));
    return transfer_->finish(curl_easy_perform(transfer_->handle()));
  }

  Result<std::unique_ptr<EventReader>> open_stream(const ApiRequest& request) override {
    PERDURE_TRY(set_up_api_transfers());
    auto reader = std::make_unique<CurlEventReader>(endpoint_);
    PERDURE_TRY(reader->open(request));
    return reader;
  }

 private:
  Endpoint endpoint_;
  std::optional<ApiTransfer> transfer_;
};

}  // namespace

std::unique_ptr<ApiClient> make_api_client(Endpoint endpoint) {
  return std::make_unique<CurlApiClient>(std::move(endpoint));
}

}  // namespace perdure
