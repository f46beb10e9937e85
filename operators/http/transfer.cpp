#include "operators/http/transfer.hpp"

#include <curl/curl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <initializer_list>
#include <utility>

#include "engine/base/limits.hpp"
#include "engine/base/text.hpp"
#include "operators/http/charset.hpp"

namespace perdure {
namespace {

constexpr std::size_t kResponseHeaderBytes = Limits::kMiB;
constexpr std::size_t kDroppedBodyStartBytes = std::size_t{16} * 1024;
// Each transfer holds it for as long as it waits. libcurl's own choice is four times as much.
constexpr long kReceiveBufferBytes = 4096;

// The first of the variables that has a value, or `otherwise`.
const char* first_variable(const Environment::Variables& variables,
                           std::initializer_list<std::string_view> names, const char* otherwise) {
  for (const std::string_view name : names) {
    const auto found = variables.find(name);
    if (found != variables.end() && !found->second.empty()) return found->second.c_str();
  }
  return otherwise;
}

// Never null, which would make libcurl read the process's own variables.
const char* proxy_for(bool secure, const Environment::Variables& variables) {
  return secure ? first_variable(variables, {"https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"}, "")
                : first_variable(variables, {"http_proxy", "all_proxy", "ALL_PROXY"}, "");
}

void set_trusted_certificates(CURL* handle, const Environment::Variables& variables) {
  const char* built_in = nullptr;
  curl_easy_getinfo(handle, CURLINFO_CAINFO, &built_in);
  if (built_in != nullptr && access(built_in, R_OK) != 0) built_in = nullptr;
  const char* file = first_variable(variables, {"CURL_CA_BUNDLE", "SSL_CERT_FILE"}, built_in);
  const char* folder = first_variable(variables, {"SSL_CERT_DIR"}, nullptr);
  if (file == nullptr && folder == nullptr) return;
  // libcurl keeps the parsed file between connections only when there is no folder.
  curl_easy_setopt(handle, CURLOPT_CAINFO, file);
  curl_easy_setopt(handle, CURLOPT_CAPATH, folder);
  curl_easy_setopt(handle, CURLOPT_PROXY_CAINFO, file);
  curl_easy_setopt(handle, CURLOPT_PROXY_CAPATH, folder);
}

Failure oversized_http_reply() {
  return permanent({errors::kPayloadTooLarge, fmt::format("the reply is larger than the limit of {} MiB",
                                                          Limits::kPayloadBytes / Limits::kMiB)});
}

}  // namespace

HttpOutcome with_decoded_body(HttpOutcome outcome) {
  // An event stream is UTF-8, whatever it declares.
  if (!outcome || outcome->is_event_stream()) return outcome;
  auto text = decode_declared_charset(std::move(outcome->body), outcome->header("content-type"));
  if (!text) return HttpFailure{oversized_http_reply(), true};
  outcome->body = *std::move(text);
  return outcome;
}

HttpTransfer::HttpTransfer(std::function<bool()> may_send)
    : handle_(curl_easy_init()), may_send_(std::move(may_send)) {
  PERDURE_CHECK(handle_ != nullptr);
}

HttpTransfer::~HttpTransfer() {
  curl_easy_cleanup(handle_);
  curl_slist_free_all(headers_);
}

void HttpTransfer::configure(const Environment::Variables& variables) {
  const curl_write_callback on_header = [](char* bytes, std::size_t, std::size_t count, void* self) {
    return static_cast<HttpTransfer*>(self)->take_header({bytes, count}) ? count : 0;
  };
  const curl_write_callback on_body = [](char* bytes, std::size_t, std::size_t count, void* self) {
    return static_cast<HttpTransfer*>(self)->take_body({bytes, count}) ? count : 0;
  };
  const curl_prereq_callback on_beginning = [](void* self, char*, char*, int, int) {
    return static_cast<HttpTransfer*>(self)->begin() ? CURL_PREREQFUNC_OK : CURL_PREREQFUNC_ABORT;
  };
  static_assert(sizeof error_text_ >= CURL_ERROR_SIZE);
  curl_easy_reset(handle_);
  curl_easy_setopt(handle_, CURLOPT_HEADERFUNCTION, on_header);
  curl_easy_setopt(handle_, CURLOPT_HEADERDATA, this);
  curl_easy_setopt(handle_, CURLOPT_WRITEFUNCTION, on_body);
  curl_easy_setopt(handle_, CURLOPT_WRITEDATA, this);
  curl_easy_setopt(handle_, CURLOPT_PREREQFUNCTION, on_beginning);
  curl_easy_setopt(handle_, CURLOPT_PREREQDATA, this);
  curl_easy_setopt(handle_, CURLOPT_ERRORBUFFER, error_text_.data());
  curl_easy_setopt(handle_, CURLOPT_BUFFERSIZE, kReceiveBufferBytes);
  curl_easy_setopt(handle_, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(handle_, CURLOPT_QUICK_EXIT, 1L);  // Or giving up on a DNS look-up would block the loop.
  curl_easy_setopt(handle_, CURLOPT_PATH_AS_IS, 1L);
  curl_easy_setopt(handle_, CURLOPT_TCP_KEEPALIVE, 1L);
  curl_easy_setopt(handle_, CURLOPT_ACCEPT_ENCODING, "");
  curl_easy_setopt(handle_, CURLOPT_USERAGENT, "perdure");
  curl_easy_setopt(handle_, CURLOPT_NOPROXY, first_variable(variables, {"no_proxy", "NO_PROXY"}, ""));
  set_trusted_certificates(handle_, variables);
}

Result<void> HttpTransfer::prepare(const HttpRequest& request, const Environment::Snapshot& variables) {
  const std::string start = lowercase(std::string_view(request.url).substr(0, 8));
  const bool secure = start == "https://";
  if (!secure && !start.starts_with("http://")) {
    return Error{errors::kConfiguration, "the URL must start with http:// or https://"};
  }
  if (configured_for_ != variables) configure(*variables);
  configured_for_ = variables;
  if (request.url.find('\0') != std::string::npos ||
      curl_easy_setopt(handle_, CURLOPT_URL, request.url.c_str()) != CURLE_OK) {
    return Error{errors::kConfiguration, "the URL is too long or holds a NUL character"};
  }
  curl_easy_setopt(handle_, CURLOPT_PROXY, proxy_for(secure, *variables));
  set_method_and_body(request);
  set_headers(request);
  progress_.keep_body = request.keep_body;
  progress_.on_stream = request.on_stream;
  progress_.keeps_stream = request.keeps_stream;
  progress_.is_progress = request.is_progress;
  progress_.url_is_secret = request.url_is_secret;
  return {};
}

void HttpTransfer::set_method_and_body(const HttpRequest& request) {
  const std::string& method = request.method;
  curl_easy_setopt(handle_, CURLOPT_HTTPGET, 1L);  // Undoes the last request's settings.
  curl_easy_setopt(handle_, CURLOPT_CUSTOMREQUEST, method.c_str());
  if (method == "HEAD") {
    curl_easy_setopt(handle_, CURLOPT_NOBODY, 1L);
  } else if (request.body || method == "POST" || method == "PUT" || method == "PATCH") {
    const std::string_view body = request.body.value_or("");
    curl_easy_setopt(handle_, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body.size()));
    curl_easy_setopt(handle_, CURLOPT_POSTFIELDS, body.empty() ? "" : body.data());
  }
}

void HttpTransfer::set_headers(const HttpRequest& request) {
  // To libcurl "Name:" leaves out a header that it would add, and "Name;" is one with no value.
  for (const std::string& line : request.headers) {
    const std::size_t colon = line.find(':');
    const bool is_empty = trim(std::string_view(line).substr(colon + 1)).empty();
    headers_ = curl_slist_append(headers_, is_empty ? (line.substr(0, colon) + ";").c_str() : line.c_str());
  }
  headers_ = curl_slist_append(headers_, "Expect:");
  headers_ = curl_slist_append(headers_, "Content-Type:");
  curl_easy_setopt(handle_, CURLOPT_HTTPHEADER, headers_);
}

// When a reused connection dies, libcurl sends the request again unasked. This is the one place to stop it.
bool HttpTransfer::begin() {
  if (may_send_ && !may_send_()) return false;
  if (progress_.connected) progress_.connected();
  return ++progress_.beginnings == 1;
}

bool HttpTransfer::take_header(std::string_view line) {
  std::string& headers = progress_.response.headers;
  if (line.starts_with("HTTP/")) headers.clear();  // Those were a proxy's, or an interim response's.
  headers += line;
  return headers.size() <= kResponseHeaderBytes;
}

bool HttpTransfer::take_body(std::string_view bytes) {
  if (progress_.is_progress != nullptr && progress_.is_progress(bytes))
    progress_.progressed_at = std::chrono::steady_clock::now();
  if (progress_.on_stream && !std::exchange(progress_.has_body, true)) {
    read_status();
    if (!progress_.response.is_success() || !progress_.response.is_event_stream())
      progress_.on_stream = nullptr;
  }
  if (progress_.on_stream) {
    progress_.has_enough = !progress_.on_stream(progress_.response, bytes);
    if (progress_.has_enough || !progress_.keeps_stream) return !progress_.has_enough;
  }
  std::string& body = progress_.response.body;
  if (!progress_.keep_body) {
    body += bytes.substr(0, kDroppedBodyStartBytes - body.size());
  } else if (body.size() + bytes.size() <= Limits::kPayloadBytes) {
    body += bytes;
  } else {
    progress_.too_large = true;
  }
  return !progress_.too_large;
}

void HttpTransfer::read_status() {
  long status = 0;
  curl_easy_getinfo(handle_, CURLINFO_RESPONSE_CODE, &status);
  progress_.response.status = static_cast<int>(status);
}

HttpOutcome HttpTransfer::take_outcome(int code) {
  if (code != CURLE_OK && !progress_.has_enough) return HttpFailure{explain(code), has_begun()};
  read_status();
  return std::move(progress_.response);
}

Failure HttpTransfer::explain(int code) const {
  if (progress_.too_large) return oversized_http_reply();
  const auto passing = [](std::string why) {
    return Failure{FailureClass::kTransient, errors::kConnection, std::move(why)};
  };
  if (progress_.beginnings > 1) return passing("the connection was closed after the request was sent");
  const bool quote = !progress_.url_is_secret && error_text_[0] != '\0';
  const std::string detail = quote ? error_text_.data() : curl_easy_strerror(static_cast<CURLcode>(code));
  if (has_begun()) return passing(fmt::format("the request was sent, but no whole reply came ({})", detail));
  switch (code) {
    case CURLE_URL_MALFORMAT:
    case CURLE_UNSUPPORTED_PROTOCOL:
      return permanent(
          {errors::kConfiguration, fmt::format("the URL or the proxy is not valid ({})", detail)});
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
      return permanent(
          {errors::kConfiguration,
           fmt::format("the server's certificate could not be verified ({}); for a private authority, "
                       "set SSL_CERT_FILE to a file with its certificate",
                       detail)});
    default: return passing(fmt::format("could not connect ({})", detail));
  }
}

void HttpTransfer::clear() {
  curl_easy_setopt(handle_, CURLOPT_HTTPHEADER, nullptr);
  curl_slist_free_all(std::exchange(headers_, nullptr));
  std::exchange(progress_, {});  // Assignment could keep a large body's memory.
  error_text_[0] = '\0';
}

}  // namespace perdure
