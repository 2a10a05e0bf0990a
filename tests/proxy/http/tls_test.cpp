#include <csignal>
#include <filesystem>
#include <future>

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <unistd.h>

#include "tests/support/client.hpp"
#include "tests/support/raw_socket.hpp"

namespace holdfast::http {
namespace {

using test::RawSocket;
using testing::HasSubstr;

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

constexpr std::string_view kOk = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";
constexpr long kDay = 86400;

struct Identity {
  Owned<EVP_PKEY> key{EVP_PKEY_Q_keygen(nullptr, nullptr, "ED25519"), EVP_PKEY_free};
  Owned<X509> certificate{X509_new(), X509_free};
};

/// A certificate for `names`, or without an issuer an authority's own.
Identity issue(const Identity* issuer, const char* names = nullptr, long seconds_left = kDay) {
  Identity identity;
  X509* certificate = identity.certificate.get();
  const Identity& signer = issuer == nullptr ? identity : *issuer;
  X509_set_version(certificate, X509_VERSION_3);
  X509_gmtime_adj(X509_getm_notBefore(certificate), -2 * kDay);
  X509_gmtime_adj(X509_getm_notAfter(certificate), seconds_left);
  X509_set_pubkey(certificate, identity.key.get());
  const auto* name = reinterpret_cast<const unsigned char*>(issuer == nullptr ? "authority" : "server");
  X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC, name, -1, -1, 0);
  X509_set_issuer_name(certificate, X509_get_subject_name(signer.certificate.get()));
  const Owned<X509_EXTENSION> extension(
      issuer == nullptr ? X509V3_EXT_conf_nid(nullptr, nullptr, NID_basic_constraints, "critical,CA:TRUE")
                        : X509V3_EXT_conf_nid(nullptr, nullptr, NID_subject_alt_name, names),
      X509_EXTENSION_free);
  X509_add_ext(certificate, extension.get(), -1);
  X509_sign(certificate, signer.key.get(), nullptr);
  return identity;
}

/// The server's end of one connection. It sends close_notify only when told to.
class Peer {
 public:
  Peer(const RawSocket& listener, const Identity& identity) : socket(listener.accept()) {
    SSL_use_certificate(ssl_.get(), identity.certificate.get());
    SSL_use_PrivateKey(ssl_.get(), identity.key.get());
    SSL_set_fd(ssl_.get(), socket.descriptor());
    SSL_accept(ssl_.get());
  }

  [[nodiscard]] std::string server_name() const {
    const char* name = SSL_get_servername(ssl_.get(), TLSEXT_NAMETYPE_host_name);
    return name == nullptr ? "" : name;
  }

  /// Reads up to the end of a request whose body is `body`. Empty if the connection ends first.
  std::string read_request(std::string_view body = "") {
    const std::string ending = fmt::format("\r\n\r\n{}", body);
    std::string bytes;
    std::array<char, 16384> block{};
    while (!bytes.ends_with(ending)) {
      const int size = SSL_read(ssl_.get(), block.data(), block.size());
      if (size <= 0) return "";
      bytes.append(block.data(), size);
    }
    return bytes;
  }

  /// In a record of its own.
  void send(std::string_view bytes) { SSL_write(ssl_.get(), bytes.data(), static_cast<int>(bytes.size())); }
  void notify_close() { SSL_shutdown(ssl_.get()); }

  RawSocket socket;

 private:
  Owned<SSL_CTX> context_{SSL_CTX_new(TLS_server_method()), SSL_CTX_free};
  Owned<SSL> ssl_{SSL_new(context_.get()), SSL_free};
};

class HttpTls : public testing::Test {
 protected:
  HttpTls() {
    std::signal(SIGPIPE, SIG_IGN);  // OpenSSL writes to sockets without MSG_NOSIGNAL
    const Owned<BIO> file(BIO_new_file(ca_file.c_str(), "w"), BIO_free_all);
    PEM_write_bio_X509(file.get(), authority.certificate.get());
  }
  void TearDown() override { std::filesystem::remove(ca_file); }

  [[nodiscard]] std::string url(std::string_view host = "localhost") const {
    return fmt::format("https://{}:{}", host, listener.port());
  }
  [[nodiscard]] test::Client client(std::string_view host = "localhost") const {
    return test::Client(url(host), test::Client::kDeadlines, ca_file);
  }

  /// Runs `script` on the next connection.
  auto serve(const Identity& identity, auto script) {
    return std::async(std::launch::async, [this, &identity, script] {
      Peer peer(listener, identity);
      return script(peer);
    });
  }

  std::string refusal_of(const Identity& identity, test::Client&& caller) {
    auto server = serve(identity, [](Peer& peer) { return peer.read_request(); });
    const test::Response response = caller.get("/", "Authorization: secret\r\n");
    EXPECT_EQ(server.get(), "");
    return response.error && response.error->kind == CallError::Kind::unreachable ? response.error->message
                                                                                  : "";
  }

  Identity authority = issue(nullptr);
  Identity good = issue(&authority, "DNS:localhost,IP:127.0.0.1");
  std::string ca_file = fmt::format("{}holdfast-ca-{}.pem", testing::TempDir(), ::getpid());
  RawSocket listener = RawSocket::listen();
};

TEST_F(HttpTls, NamesTheServerAndReusesTheConnection) {
  for (const std::string_view host : {"localhost", "127.0.0.1"}) {
    auto server = serve(good, [](Peer& peer) {
      while (!peer.read_request().empty()) peer.send(kOk);
      return peer.server_name();
    });
    {
      test::Client caller = client(host);
      for (int call = 0; call < 3; ++call) EXPECT_EQ(caller.get("/").body, "ok");
    }
    EXPECT_EQ(server.get(), host == "localhost" ? host : "");
  }
}

TEST_F(HttpTls, RefusesACertificateForAnotherHost) {
  const Identity other = issue(&authority, "DNS:other.test,IP:127.0.0.2");
  EXPECT_THAT(refusal_of(other, client()), HasSubstr("hostname mismatch"));
  EXPECT_THAT(refusal_of(other, client("127.0.0.1")), HasSubstr("IP address mismatch"));
}

TEST_F(HttpTls, RefusesAnUntrustedOrExpiredCertificate) {
  EXPECT_THAT(refusal_of(good, test::Client(url())), HasSubstr("unable to get local issuer"));
  const Identity impostor = issue(nullptr);
  EXPECT_THAT(refusal_of(issue(&impostor, "DNS:localhost"), client()), HasSubstr("certificate refused"));
  EXPECT_THAT(refusal_of(issue(&authority, "DNS:localhost", -kDay), client()), HasSubstr("expired"));
}

TEST_F(HttpTls, SaysSoWhenTheServerSpeaksPlainHttp) {
  auto server = std::async(std::launch::async, [&] {
    RawSocket socket = listener.accept();
    socket.send(kOk);
    return socket;
  });
  EXPECT_THAT(client().get("/").error.value().message, HasSubstr("TLS handshake failed"));
  server.get();
}

TEST_F(HttpTls, TakesABodyThatEndsWithOrWithoutCloseNotify) {
  for (const bool notify : {true, false}) {
    auto server = serve(good, [notify](Peer& peer) {
      peer.read_request();
      peer.send("HTTP/1.1 200 OK\r\n\r\nall of it");
      if (notify) peer.notify_close();
    });
    const test::Response response = client().get("/");
    EXPECT_FALSE(response.error);
    EXPECT_EQ(response.body, "all of it");
    server.get();
  }
}

TEST_F(HttpTls, ReportsAMessageThatIsCutOrCorrupt) {
  for (const std::string_view head :
       {"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n", "HTTP/1.1 200 OK\r\n\r\n"}) {
    auto server = serve(good, [head](Peer& peer) {
      peer.read_request();
      peer.send(head);
      peer.send("part");
      if (!head.contains("Length"))
        peer.socket.send(std::string("\x17\x03\x03\x00\x20", 5) + std::string(32, 'x'));
    });
    const test::Response response = client().get("/");
    EXPECT_EQ(response.body, "part");
    EXPECT_EQ(response.error.value().kind, CallError::Kind::closed);
    server.get();
  }
}

TEST_F(HttpTls, SendsALargeRequest) {
  std::string body;
  while (body.size() < 8'000'000) body += std::to_string(body.size());
  auto server = serve(good, [&](Peer& peer) {
    if (!peer.read_request(body).empty()) peer.send(kOk);
  });
  EXPECT_EQ(client().post("/", body).body, "ok");
  server.get();
}

TEST_F(HttpTls, ReadsManySmallRecords) {
  std::vector<std::string> events(20'000);
  std::string expected;
  for (std::string& event : events) expected += event = fmt::format("data: {}\n\n", expected.size());
  auto server = serve(good, [&](Peer& peer) {
    peer.read_request();
    peer.send("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n");
    for (const std::string& event : events) peer.send(fmt::format("{:x}\r\n{}\r\n", event.size(), event));
    peer.send("0\r\n\r\n");
    peer.read_request();
  });
  const test::Response response = client().get("/");
  EXPECT_FALSE(response.error);
  EXPECT_TRUE(response.body == expected);
  server.get();
}

TEST_F(HttpTls, ReplacesAStaleConnection) {
  test::Client caller = client();
  for (const bool notify : {true, false, true}) {
    auto server = serve(good, [notify](Peer& peer) {
      peer.read_request("body");
      peer.send(kOk);
      if (notify) peer.notify_close();
    });
    EXPECT_EQ(caller.post("/", "body").body, "ok");
    server.get();
  }
}

}  // namespace
}  // namespace holdfast::http
