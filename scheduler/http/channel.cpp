#include "scheduler/http/channel.hpp"

#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <system_error>

namespace perdure {
namespace {

bool socket_would_block() { return errno == EAGAIN || errno == EINTR; }

// OpenSSL's socket BIO, but for its write(), which raises SIGPIPE.
const BIO_METHOD* quiet_socket_method() {
  static const BIO_METHOD* const shared = [] {
    BIO_METHOD* method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_FILTER, "quiet socket");
    PERDURE_CHECK(method != nullptr);
    BIO_meth_set_write(method, [](BIO* bio, const char* bytes, int count) {
      const auto socket = static_cast<int>(BIO_get_fd(BIO_next(bio), nullptr));
      const ssize_t sent = ::send(socket, bytes, static_cast<std::size_t>(count), MSG_NOSIGNAL);
      BIO_clear_retry_flags(bio);
      if (sent < 0 && socket_would_block()) BIO_set_retry_write(bio);
      return static_cast<int>(sent);
    });
    BIO_meth_set_ctrl(method,
                      [](BIO*, int command, long, void*) { return command == BIO_CTRL_FLUSH ? 1L : 0L; });
    return method;
  }();
  return shared;
}

Error unusable_tls_file(std::string_view kind, const std::string& path, std::string_view wanted) {
  const unsigned long code = ERR_peek_error();
  const char* reason = ERR_reason_error_string(code);
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(code)) {
    return {errors::kConfiguration,
            fmt::format("cannot read the TLS {} {}: {}; check the path and its permissions", kind, path,
                        std::generic_category().message(ERR_GET_REASON(code)))};
  }
  return {errors::kConfiguration, fmt::format("cannot use {} as the TLS {} ({}); it must hold {}", path, kind,
                                              reason != nullptr ? reason : "unknown format", wanted)};
}

}  // namespace

Result<TlsContext> load_tls_context(const TlsFiles& files) {
  ERR_clear_error();
  TlsContext context(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  SSL_CTX* raw = context.get();
  if (raw == nullptr)
    return Error{errors::kConfiguration, "cannot set up TLS; check OpenSSL's configuration"};
  if (SSL_CTX_get_min_proto_version(raw) < TLS1_2_VERSION) SSL_CTX_set_min_proto_version(raw, TLS1_2_VERSION);
  // HTTP's own framing shows whether a request was cut short.
  SSL_CTX_set_options(raw, SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF);
  SSL_CTX_set_mode(raw, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
  // Or OpenSSL would ask for a passphrase on the terminal.
  SSL_CTX_set_default_passwd_cb(raw, [](char*, int, int, void*) { return -1; });
  // The key goes first: after the certificate, a mismatch would look like a bad file.
  if (SSL_CTX_use_PrivateKey_file(raw, files.key.c_str(), SSL_FILETYPE_PEM) != 1) {
    return unusable_tls_file("key", files.key, "a PEM private key without a passphrase");
  }
  if (SSL_CTX_use_certificate_chain_file(raw, files.certificate.c_str()) != 1) {
    return unusable_tls_file("certificate", files.certificate, "PEM certificates, the server's first");
  }
  if (SSL_CTX_check_private_key(raw) != 1) {
    ERR_clear_error();
    return Error{
        errors::kConfiguration,
        fmt::format("the TLS key {} does not match the certificate {}; give the key that it was made for",
                    files.key, files.certificate)};
  }
  return context;
}

SocketChannel::SocketChannel(Descriptor socket, const TlsContext& tls)
    : socket_(std::move(socket)), tls_(tls ? SSL_new(tls.get()) : nullptr, SSL_free) {
  if (!tls) return;
  BIO* reader = BIO_new_socket(descriptor(), BIO_NOCLOSE);
  BIO* writer = BIO_new(quiet_socket_method());
  PERDURE_CHECK(tls_ && reader != nullptr && writer != nullptr);
  BIO_set_init(writer, 1);
  SSL_set_bio(tls_.get(), reader, BIO_push(writer, BIO_new_socket(descriptor(), BIO_NOCLOSE)));
  SSL_set_accept_state(tls_.get());
}

SocketChannel::Input SocketChannel::read(std::string& into) {
  // Larger than a TLS record, so that nothing stays behind in OpenSSL, where the loop would not see it.
  std::array<char, std::size_t{64} * 1024> buffer;
  std::size_t count = 0;
  read_waits_to_write_ = false;
  if (tls_) {
    ERR_clear_error();
    if (SSL_read_ex(tls_.get(), buffer.data(), buffer.size(), &count) != 1) return explain_tls_read();
  } else {
    const ssize_t got = ::recv(descriptor(), buffer.data(), buffer.size(), 0);
    if (got < 0) return socket_would_block() ? Input::kOpen : Input::kBroken;
    if (got == 0) return Input::kEnded;
    count = static_cast<std::size_t>(got);
  }
  into.append(buffer.data(), count);
  return Input::kOpen;
}

SocketChannel::Input SocketChannel::explain_tls_read() {
  const int outcome = SSL_get_error(tls_.get(), 0);
  const bool is_plain = outcome == SSL_ERROR_SSL && ERR_GET_REASON(ERR_peek_error()) == SSL_R_HTTP_REQUEST;
  ERR_clear_error();  // libcurl shares this thread's errors.
  read_waits_to_write_ = outcome == SSL_ERROR_WANT_WRITE;
  if (outcome == SSL_ERROR_WANT_READ || read_waits_to_write_) return Input::kOpen;
  if (outcome == SSL_ERROR_ZERO_RETURN) return Input::kEnded;
  if (!is_plain) return Input::kBroken;
  tls_.reset();
  return Input::kPlainHttp;
}

std::optional<std::size_t> SocketChannel::write(std::string_view bytes) {
  if (!tls_) {
    const ssize_t sent = ::send(descriptor(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent < 0 && !socket_would_block()) return std::nullopt;
    return sent < 0 ? 0 : static_cast<std::size_t>(sent);
  }
  std::size_t count = 0;
  ERR_clear_error();
  if (SSL_write_ex(tls_.get(), bytes.data(), bytes.size(), &count) == 1) return count;
  const int outcome = SSL_get_error(tls_.get(), 0);
  ERR_clear_error();
  if (outcome != SSL_ERROR_WANT_WRITE && outcome != SSL_ERROR_WANT_READ) return std::nullopt;
  return 0;
}

bool SocketChannel::is_shaking_hands() const { return tls_ && SSL_is_init_finished(tls_.get()) == 0; }

void SocketChannel::end_writing() {
  if (tls_) {
    SSL_shutdown(tls_.get());
    ERR_clear_error();
    tls_.reset();
  }
  read_waits_to_write_ = false;
  ::shutdown(descriptor(), SHUT_WR);
}

void SocketChannel::close() {
  tls_.reset();
  socket_.close();
}

}  // namespace perdure
