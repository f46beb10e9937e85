#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>

#include "tests/scheduler/http_fixture.hpp"

namespace perdure {
namespace {

template <class T>
using OpensslOwner = std::unique_ptr<T, void (*)(T*)>;

// Self-signed, for "localhost".
TlsFiles write_localhost_certificate(const std::string& stem) {
  const OpensslOwner<EVP_PKEY> key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), EVP_PKEY_free);
  const OpensslOwner<X509> certificate(X509_new(), X509_free);
  X509* raw = certificate.get();
  X509_NAME* name = X509_get_subject_name(raw);
  X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC, reinterpret_cast<const unsigned char*>("localhost"),
                             -1, -1, 0);
  X509_set_issuer_name(raw, name);
  X509_gmtime_adj(X509_getm_notBefore(raw), -3600);
  X509_gmtime_adj(X509_getm_notAfter(raw), 3600);
  X509_set_pubkey(raw, key.get());
  X509_sign(raw, key.get(), EVP_sha256());
  TlsFiles files{stem + ".crt", stem + ".key"};
  const auto create = [](const std::string& path) {
    return OpensslOwner<BIO>(BIO_new_file(path.c_str(), "w"), BIO_free_all);
  };
  PEM_write_bio_X509(create(files.certificate).get(), raw);
  PEM_write_bio_PrivateKey(create(files.key).get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  return files;
}

class HttpTls : public HttpFixture {
 public:
  std::unique_ptr<ApiClient> client() const {
    return make_api_client({.url = "https://localhost" + url.substr(url.rfind(':'))});
  }

  static OpensslOwner<SSL> shake_hands(const WirePeer& peer, int newest_version) {
    const OpensslOwner<SSL_CTX> context(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
    SSL_CTX_set_security_level(context.get(), 0);
    SSL_CTX_set_min_proto_version(context.get(), TLS1_VERSION);
    SSL_CTX_set_max_proto_version(context.get(), newest_version);
    OpensslOwner<SSL> session(SSL_new(context.get()), SSL_free);
    SSL_set_fd(session.get(), peer.descriptor());
    ERR_clear_error();
    if (SSL_connect(session.get()) != 1) session.reset();
    return session;
  }

  TlsFiles files = write_localhost_certificate(folder + "/server");
  WireVariable no_bundle{"CURL_CA_BUNDLE", ""};
};

TEST_F(HttpTls, CarriesCallsAndStreamsOnceTheCertificateIsTrusted) {
  serve(files);
  EXPECT_TRUE(url.starts_with("https://127.0.0.1:"));
  const Error distrust = client()->call({.method = "GET"}).error();
  EXPECT_EQ(distrust.type, errors::kConnection);
  EXPECT_TRUE(contains(distrust.message, "SSL_CERT_FILE"));
  for (const char* variable : {"SSL_CERT_FILE", "CURL_CA_BUNDLE"}) {
    const WireVariable trust(variable, files.certificate);
    const auto caller = client();
    const auto reader = *caller->open_stream({.method = "GET", .path = {"events"}});
    const ApiRequest large{.method = "POST", .path = {"echo"}, .body = std::string(8 * Limits::kMiB, '1')};
    EXPECT_TRUE(caller->call(large)->body == large.body);
    on_loop([&] { streams.back()->send("a", large.body); });
    std::string data;
    EXPECT_EQ(reader->next(data, kWirePatience), EventReader::Got::kEvent);
    EXPECT_TRUE(data == large.body);
  }
  EXPECT_TRUE(eventually([&] { return streams_closed == 2; }));
}

TEST_F(HttpTls, StartsAtVersionOneTwo) {
  serve(files);
  EXPECT_TRUE(shake_hands(tcp(), TLS1_2_VERSION));
  EXPECT_FALSE(shake_hands(tcp(), TLS1_1_VERSION));
  EXPECT_EQ(ERR_GET_REASON(ERR_get_error()), SSL_R_TLSV1_ALERT_PROTOCOL_VERSION);
}

TEST_F(HttpTls, WritingToAClientThatHasGoneRaisesNoSignal) {
  serve(files);
  WirePeer peer = tcp();
  const auto session = shake_hands(peer, TLS1_2_VERSION);
  ASSERT_GT(SSL_write(session.get(), kHold.data(), static_cast<int>(kHold.size())), 0);
  ASSERT_TRUE(eventually([&] { return held.size() == 1; }));
  on_loop([&] {
    peer.close();
    held[0]->send({.body = std::string(Limits::kMiB, 'a')});
  });
  EXPECT_EQ(local().ask(kPing).status, 200);
}

TEST_F(HttpTls, PlainHttpIsToldToUseHttps) {
  serve(files);
  const WireResponse response = tcp().ask(kPing);
  EXPECT_EQ(response.status, 400);
  EXPECT_TRUE(contains(response.body, "https://"));
  EXPECT_EQ(screened, 0);
}

TEST_F(HttpTls, AHandshakeThatStallsIsDropped) {
  limits.head_time = kSoon;
  serve(files);
  WirePeer peer = tcp();
  peer.send("\x16\x03");
  EXPECT_EQ(peer.read_to_end(), "");
}

TEST_F(HttpTls, BadFilesAreNamed) {
  serve();
  const TlsFiles other = write_localhost_certificate(folder + "/other");
  const std::pair<TlsFiles, std::string> cases[] = {
      {{folder + "/no.crt", files.key},
       "cannot read the TLS certificate " + folder + "/no.crt: No such file"},
      {{files.certificate, folder + "/no.key"},
       "cannot read the TLS key " + folder + "/no.key: No such file"},
      {{files.key, files.key}, "cannot use " + files.key + " as the TLS certificate"},
      {{files.certificate, files.certificate}, "cannot use " + files.certificate + " as the TLS key"},
      {{files.certificate, other.key}, other.key + " does not match the certificate " + files.certificate}};
  on_loop([&] {
    for (const auto& [given, message] : cases) {
      EXPECT_TRUE(contains(server->listen_tcp(":0", given).error().message, message));
    }
  });
}

}  // namespace
}  // namespace perdure
