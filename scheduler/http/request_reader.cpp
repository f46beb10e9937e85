#include "scheduler/http/request_reader.hpp"

#include <fmt/core.h>

#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/error.hpp>
#include <limits>

#include "engine/base/text.hpp"
#include "scheduler/http/target.hpp"

namespace perdure {
namespace {

ApiResponse malformed_http(std::string_view why) {
  return error_response(400, {errors::kUsage, fmt::format("the request is not valid HTTP/1.1: {}", why)});
}

ApiResponse oversized_http(int status, std::string_view part, std::size_t limit) {
  return error_response(status,
                        {errors::kPayloadTooLarge,
                         fmt::format("{} larger than the limit of {} bytes; send less", part, limit)});
}

class BeastRequestReader final : public RequestReader, private boost::beast::http::basic_parser<true> {
 public:
  explicit BeastRequestReader(const HttpLimits& limits) : limits_(limits), head_room_(limits.head_bytes) {
    // Beast counts only what it is given in one piece, so the head is measured here.
    header_limit(std::numeric_limits<std::uint32_t>::max());
    body_limit(limits.body_bytes);
  }

  Progress read_head(std::string_view& input) override {
    const bool last_chance = input.size() >= head_room_;
    PERDURE_ASSIGN(const std::size_t used, feed(input.substr(0, head_room_)));
    input.remove_prefix(used);
    head_room_ -= used;
    if (is_header_done()) return finish_head();
    if (!last_chance) return false;
    if (request_.method.empty() && input.substr(0, head_room_).find('\n') == std::string_view::npos) {
      return oversized_http(414, "the URL is", limits_.head_bytes);
    }
    return oversized_http(431, "the headers are", limits_.head_bytes);
  }

  Progress read_body(std::string_view& input) override {
    // Beast asserts when it sees a last chunk twice before it has the five bytes of the shortest one.
    const std::size_t least = chunked() ? 5 : 1;
    while (!is_done() && input.size() >= least) {
      const std::string_view piece = chunked() ? input.substr(0, limits_.head_bytes) : input;
      PERDURE_ASSIGN(const std::size_t used, feed(piece));
      input.remove_prefix(used);
      if (used > 0) continue;
      if (piece.size() < limits_.head_bytes) break;
      return oversized_http(431, "a chunk's header or the trailers are", limits_.head_bytes);
    }
    return is_done();
  }

  bool has_body_to_read() const override { return !is_done(); }
  const RequestFraming& framing() const override { return framing_; }
  ApiRequest& request() override { return request_; }

 private:
  using Code = boost::beast::error_code;
  using Text = boost::beast::string_view;
  using Field = boost::beast::http::field;

  Result<std::size_t, ApiResponse> feed(std::string_view bytes) {
    using boost::beast::http::error;
    Code code;
    const std::size_t used = put(boost::asio::const_buffer(bytes.data(), bytes.size()), code);
    if (code == error::body_limit) return oversized_http(413, "the body is", limits_.body_bytes);
    if (code && code != error::need_more) return malformed_http(code.message());
    return used;
  }

  Progress finish_head() {
    if (!problem_.empty()) return malformed_http(problem_);
    if (const auto parsed = parse_request_target(target_, request_); !parsed) {
      return error_response(400, parsed.error());
    }
    framing_.keep_alive = keep_alive();
    return true;
  }

  void on_request_impl(boost::beast::http::verb, Text method, Text target, int version, Code&) override {
    framing_.head_only = method == "HEAD";
    framing_.http_1_1 = version == 11;
    request_.method = framing_.head_only ? Text("GET") : method;
    target_ = target;
  }

  void on_field_impl(Field field, Text name, Text value, Code&) override {
    if (is_header_done()) return;  // A trailer must not change what has been screened.
    if (field == Field::authorization) {
      if (std::exchange(has_authorization_, true)) problem_ = "it has two Authorization headers";
      const std::string_view text = value;
      if (lowercase(text.substr(0, 7)) == "bearer ") request_.bearer_token = trim(text.substr(7));
    } else if (field == Field::expect) {
      framing_.expects_continue = framing_.http_1_1 && lowercase(value) == "100-continue";
    } else if (field == Field::transfer_encoding && lowercase(value) != "chunked") {
      problem_ = "the only Transfer-Encoding served is chunked";
    } else {
      request_.headers.emplace_back(lowercase(name), value);
    }
  }

  std::size_t on_body_impl(Text bytes, Code&) override {
    request_.body.append(bytes.data(), bytes.size());
    return bytes.size();
  }

  std::size_t on_chunk_body_impl(std::uint64_t, Text bytes, Code& code) override {
    return on_body_impl(bytes, code);
  }

  void on_response_impl(int, Text, int, Code&) override {}
  void on_header_impl(Code&) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>&, Code&) override {}
  void on_chunk_header_impl(std::uint64_t, Text, Code&) override {}
  void on_finish_impl(Code&) override {}

  const HttpLimits& limits_;
  std::size_t head_room_;
  ApiRequest request_;
  RequestFraming framing_;
  std::string target_;
  std::string_view problem_;
  bool has_authorization_ = false;
};

}  // namespace

std::unique_ptr<RequestReader> make_request_reader(const HttpLimits& limits) {
  return std::make_unique<BeastRequestReader>(limits);
}

}  // namespace perdure
