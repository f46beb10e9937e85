#include "scheduler/http/channel.hpp"

#include <fmt/core.h>

#include <array>
#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ssl/context.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <deque>
#include <optional>
#include <tuple>

#include "operators/asio_loop.hpp"

namespace perdure {
namespace {

namespace asio = boost::asio;

class AsioChannel final : public SocketChannel, public std::enable_shared_from_this<AsioChannel> {
 public:
  AsioChannel(AsioLoop& loop, Descriptor socket, const TlsContext& tls, Listener& listener)
      : listener_(&listener), socket_(loop.context(), Protocol(AF_UNSPEC, 0), socket.release()) {
    if (tls) tls_.emplace(socket_, *tls);
  }

  void read() override {
    if (std::exchange(is_reading_, true)) return;
    const auto self = shared_from_this();
    if (is_shaking_hands()) {
      tls_->async_handshake(asio::ssl::stream_base::server,
                            [self](Code code) { self->take_handshake(code); });
    } else if (tls_ && !has_ended_writing_) {
      tls_->async_read_some(asio::buffer(input_), [self](Code code, std::size_t count) {
        // A session that has ended refuses further records, which are then read raw.
        self->take_input(self->has_ended_writing_ ? Code() : code, count);
      });
    } else {
      socket_.async_read_some(asio::buffer(input_),
                              [self](Code code, std::size_t count) { self->take_input(code, count); });
    }
  }

  void write(std::string head, std::string body) override {
    const bool was_idle = unsent_ == 0;
    for (std::string* part : {&head, &body}) {
      unsent_ += part->size();
      if (!part->empty()) output_.push_back(std::move(*part));
    }
    if (was_idle) write_some();
  }

  std::size_t unsent() const override { return unsent_; }
  bool is_shaking_hands() const override { return tls_ && !has_shaken_hands_; }

  void end_writing() override {
    has_ended_writing_ = true;
    if (!tls_) {
      shut_socket();
      return;
    }
    SSL_set_shutdown(tls_->native_handle(), SSL_RECEIVED_SHUTDOWN);  // The peer's alert is not waited for.
    tls_->async_shutdown([self = shared_from_this()](Code /*code*/) { self->shut_socket(); });
  }

  void close() override {
    listener_ = nullptr;
    Code ignored;
    std::ignore = socket_.close(ignored);
  }

 private:
  using Code = boost::system::error_code;
  using Protocol = asio::generic::stream_protocol;
  using Socket = asio::basic_stream_socket<Protocol, asio::io_context::executor_type>;

  void take_handshake(Code code) {
    has_shaken_hands_ = !code;
    const bool is_plain = code.category() == asio::error::get_ssl_category() &&
                          ERR_GET_REASON(static_cast<unsigned long>(code.value())) == SSL_R_HTTP_REQUEST;
    if (!is_plain) {
      take_input(code, 0);
      return;
    }
    tls_.reset();
    is_reading_ = false;
    if (listener_ != nullptr) listener_->on_input(Input::kPlainHttp, {});
  }

  void take_input(Code code, std::size_t count) {
    is_reading_ = false;
    // HTTP's own framing shows whether a request was cut short.
    const bool has_ended = code == asio::error::eof || code == asio::ssl::error::stream_truncated;
    if (code && !has_ended) {
      report_broken();
    } else if (listener_ != nullptr) {
      listener_->on_input(has_ended ? Input::kEnded : Input::kOpen, {input_.data(), count});
    }
  }

  void write_some() {
    if (unsent_ == 0) return;
    std::array<asio::const_buffer, 2> parts{asio::buffer(output_[0]) + sent_of_first_};
    if (output_.size() > 1) parts[1] = asio::buffer(output_[1]);
    auto done = [self = shared_from_this()](Code code, std::size_t count) { self->take_sent(code, count); };
    if (tls_) {
      tls_->async_write_some(parts, std::move(done));
    } else {
      socket_.async_write_some(parts, std::move(done));
    }
  }

  void take_sent(Code code, std::size_t count) {
    if (code || listener_ == nullptr) {
      report_broken();
      return;
    }
    unsent_ -= count;
    sent_of_first_ += count;
    for (; !output_.empty() && sent_of_first_ >= output_.front().size(); output_.pop_front())
      sent_of_first_ -= output_.front().size();
    write_some();
    listener_->on_sent(count);
  }

  void shut_socket() {
    Code ignored;
    std::ignore = socket_.shutdown(Socket::shutdown_send, ignored);
  }

  void report_broken() {
    ERR_clear_error();  // libcurl shares this thread's errors.
    if (listener_ != nullptr) listener_->on_broken();
  }

  Listener* listener_;  // Null once closed.
  Socket socket_;
  std::optional<asio::ssl::stream<Socket&>> tls_;
  bool has_shaken_hands_ = false;
  bool has_ended_writing_ = false;
  bool is_reading_ = false;
  std::deque<std::string> output_;
  std::size_t sent_of_first_ = 0;
  std::size_t unsent_ = 0;
  std::array<char, std::size_t{16} * 1024> input_;
};

Error unusable_tls_file(std::string_view kind, const std::string& path, std::string_view wanted,
                        const boost::system::error_code& code) {
  ERR_clear_error();
  if (code.category() == boost::system::system_category()) {
    return {errors::kConfiguration,
            fmt::format("cannot read the TLS {} {}: {}; check the path and its permissions", kind, path,
                        code.message())};
  }
  return {errors::kConfiguration, fmt::format("cannot use {} as the TLS {}: {}; it must hold {}", path, kind,
                                              code.message(), wanted)};
}

}  // namespace

Result<TlsContext> load_tls_context(const TlsFiles& files) {
  using Context = asio::ssl::context;
  SSL_CTX* raw = SSL_CTX_new(TLS_server_method());
  if (raw == nullptr)
    return Error{errors::kConfiguration, "cannot set up TLS; check OpenSSL's configuration"};
  auto context = std::make_shared<Context>(raw);
  if (SSL_CTX_get_min_proto_version(raw) < TLS1_2_VERSION) SSL_CTX_set_min_proto_version(raw, TLS1_2_VERSION);
  context->set_options(SSL_OP_NO_RENEGOTIATION);
  // Or OpenSSL would ask for a passphrase on the terminal.
  context->set_password_callback([](std::size_t, Context::password_purpose) { return std::string(); });
  boost::system::error_code code;
  // The key goes first: after the certificate, a mismatch would look like a bad file.
  if (context->use_private_key_file(files.key, Context::pem, code))
    return unusable_tls_file("key", files.key, "a PEM private key without a passphrase", code);
  if (context->use_certificate_chain_file(files.certificate, code))
    return unusable_tls_file("certificate", files.certificate, "PEM certificates, the server's first", code);
  if (SSL_CTX_check_private_key(raw) != 1) {
    ERR_clear_error();
    return Error{
        errors::kConfiguration,
        fmt::format("the TLS key {} does not match the certificate {}; give the key that it was made for",
                    files.key, files.certificate)};
  }
  return context;
}

std::shared_ptr<SocketChannel> open_socket_channel(AsioLoop& loop, Descriptor socket, const TlsContext& tls,
                                                   SocketChannel::Listener& listener) {
  return std::make_shared<AsioChannel>(loop, std::move(socket), tls, listener);
}

}  // namespace perdure
