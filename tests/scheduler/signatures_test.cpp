#include "scheduler/services/triggers/signatures.hpp"

#include <gtest/gtest.h>

#include "tests/support/values.hpp"

namespace perdure {
namespace {

// The signatures of this body were made at this time by each sender's own library.
constexpr std::string_view kSignedBody = R"({"n":1})";
constexpr std::string_view kSigningSecret = "whsec_YSBrZXkgZm9yIHRoZSB0YWJsZQ==";
constexpr Timestamp kSignedAt(std::chrono::seconds(1'800'000'000));

struct SignedRequest {
  SignatureScheme scheme;
  StringPairs headers;
  std::string_view verdict = "good";  // Or "wrong", or a part of the refusal.
};

std::string signature_verdict(const SignedRequest& request, std::string_view body = kSignedBody,
                              Duration later = {}) {
  const WebhookSource webhook{.scheme = request.scheme, .header = "x-sign", .prefix = "p="};
  const auto claim = read_signature_claim(webhook, {.headers = request.headers}, kSignedAt + later);
  if (!claim) return claim.error().message;
  const std::vector<std::string> keys{"an older key", *signing_key(request.scheme, kSigningSecret)};
  return matching_signature(*claim, keys, body) ? "good" : "wrong";
}

std::vector<SignedRequest> signed_requests() {
  using enum SignatureScheme;
  const std::string standard = "v1,RNmVOV4NitcQnTnurcvzVeuRewiqshj38ykTaIH/9t8=";
  const std::string github = "b37b02769852ddc82e55931f01ed1841f17c7625c1e11b7c937c7afc71e08701";
  const std::string base64 = "s3sCdphS3cguVZMfAe0YQfF8diXB4Rt8k3x6/HHghwE=";
  const std::string stripe = "2b0319777237ec9c879b7e45e2f12c195e7919565dffe766231292d9ff4bcea2";
  const std::string slack = "v0=27f85eb4591df5c4d422c6bdbb54167c6b94ea90c063b44bb96b9574c31a14ed";
  const std::string then = "1800000000";
  const auto of_standard = [](const std::string& id, const std::string& time, const std::string& signature) {
    return StringPairs{{"webhook-id", id}, {"webhook-timestamp", time}, {"webhook-signature", signature}};
  };
  return {
      {kStandard, of_standard("m1", then, standard)},
      {kStandard, of_standard("m1", then, "v1a,AAAA v1," + base64 + " " + standard)},
      {kStandard, of_standard("m2", then, standard), "wrong"},
      {kStandard, of_standard("m1", "1800000001", standard), "wrong"},
      {kStandard, of_standard("", then, standard), "lacks the header webhook-id"},
      {kStandard, of_standard("m1", then + ".5", standard), "not a number"},
      {kStandard, of_standard("m1", "-1", standard), "not a number"},
      {kStandard, of_standard("m1", "18446744073709551615", standard), "in the future"},
      {kStandard, of_standard("m1", then, "v2" + standard.substr(2)), "holds no HMAC"},
      {kStandard, of_standard("m1", then, standard.substr(0, 23)), "holds no HMAC"},
      {kStandard, of_standard("m1", then, "v1,"), "holds no HMAC"},
      {kGitHub, {{"x-hub-signature-256", "sha256=" + github}}},
      {kGitHub, {{"x-hub-signature-256", "sha256=" + stripe}}, "wrong"},
      {kGitHub, {{"x-hub-signature-256", github}}, "holds no HMAC"},
      {kGitHub, {{"x-hub-signature-256", "sha256=" + github.substr(2)}}, "holds no HMAC"},
      {kGitHub, {{"x-hub-signature-256", "sha256=-" + github.substr(1)}}, "holds no HMAC"},
      {kGitHub, {{"x-hub-signature", "sha1=" + github}}, "lacks the header x-hub-signature-256"},
      {kStripe, {{"stripe-signature", "t=" + then + ",v1=" + stripe}}},
      {kStripe, {{"stripe-signature", "t=" + then + ",v1=" + github + ",v1=" + stripe + ",v0=00"}}},
      {kStripe, {{"stripe-signature", "t=1800000001,t=" + then + ",v1=" + stripe}}, "wrong"},
      {kStripe, {{"stripe-signature", "t=" + then + ",v0=" + stripe}}, "holds no HMAC"},
      {kStripe, {{"stripe-signature", "v1=" + stripe}}, "not a number"},
      {kSlack, {{"x-slack-request-timestamp", then}, {"x-slack-signature", slack}}},
      {kSlack, {{"x-slack-request-timestamp", "1800000001"}, {"x-slack-signature", slack}}, "wrong"},
      {kSlack, {{"x-slack-signature", slack}}, "lacks the header x-slack-request-timestamp"},
      {kHmac, {{"x-sign", "p=" + github}}},
      {kHmac, {{"x-sign", "p=" + base64}}},
      {kHmac, {{"x-sign", github}}, "holds no HMAC"},
      {kHmac, {}, "lacks the header x-sign"},
  };
}

TEST(Signatures, EachHeaderHasItsVerdict) {
  for (const SignedRequest& request : signed_requests())
    EXPECT_TRUE(contains(signature_verdict(request), request.verdict))
        << testing::PrintToString(request.headers);
}

TEST(Signatures, NoneFitsABodyWithABitChanged) {
  for (const SignedRequest& request : signed_requests()) {
    for (std::size_t bit = 0; bit < 8 * kSignedBody.size(); ++bit) {
      std::string body(kSignedBody);
      body[bit / 8] = static_cast<char>(body[bit / 8] ^ (1 << (bit % 8)));
      EXPECT_NE(signature_verdict(request, body), "good");
    }
  }
}

TEST(Signatures, ATimestampIsGoodForFiveMinutesEitherWay) {
  for (const SignedRequest& request : signed_requests()) {
    if (request.verdict != "good") continue;
    const bool has_time =
        request.scheme != SignatureScheme::kGitHub && request.scheme != SignatureScheme::kHmac;
    for (const int seconds : {-301, -300, 300, 301}) {
      EXPECT_EQ(signature_verdict(request, kSignedBody, std::chrono::seconds(seconds)) == "good",
                !has_time || std::abs(seconds) == 300);
    }
  }
}

TEST(Signatures, ABlankOrMalformedSecretIsNoKey) {
  EXPECT_EQ(signing_key(SignatureScheme::kStandard, "whsec_YWI="), "ab");
  EXPECT_EQ(signing_key(SignatureScheme::kStandard, "YWI"), "ab");
  EXPECT_EQ(signing_key(SignatureScheme::kStripe, "whsec_YWI="), "whsec_YWI=");
  for (const char* secret : {"", " ", "whsec_", "whsec_====", "whsec_Y", "whsec_not base64", "whsec_YW!i"})
    EXPECT_EQ(signing_key(SignatureScheme::kStandard, secret), std::nullopt) << secret;
  EXPECT_EQ(signing_key(SignatureScheme::kGitHub, " \n"), std::nullopt);
}

}  // namespace
}  // namespace perdure
