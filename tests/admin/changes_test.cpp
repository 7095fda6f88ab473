#include <gmock/gmock.h>

#include "admin/admin_fixture.hpp"
#include "support/files.hpp"

// A reset or a ban takes effect, or its reply says why not.
namespace headgate::test {
namespace {

using testing::HasSubstr;
using testing::Not;

class AdminChanges : public testing::Test {
protected:
    // What the reply says against the change; empty if nothing.
    std::string objection(std::string_view method, const std::string& target) {
        const AdminAnswer answer = gateway.ask(method, "/v1/limits/" + target);
        EXPECT_THAT(answer.body + gateway.messages.text(), Not(HasSubstr("secret")));
        return answer.status == 200 ? answer.json().value("note", "") : answer.detail();
    }

    TempFolder folder;
    std::string keys = folder.write("keys.csv", "key,user,plan\nsk-secret-a,acme,\nsk-secret-b,globex,partner\n");
    OperatedGateway gateway{"admin: 127.0.0.1:9090\nclients: {user: 'header:X-API-Key', keys: " + keys + R"(}
limits:
  - {name: calls, per: user, rate: {default: 2/hour, partner: unlimited}, missing: skip}
  - {name: shops, per: "header:X-Shop", rate: 2/hour, missing: skip}
  - {name: addresses, per: ip, rate: 100/hour}
  - {name: trial, per: ip, rate: 1/hour, mode: dry_run}
)"};
    const OperatedGateway::Headers acme{{"X-API-Key", "sk-secret-a"}};
};

TEST_F(AdminChanges, EachWayToNameAListedUserResetsIt) {
    for (const std::string name : {"acme", "Acme", "user%3Dacme", "+acme+", "sk-secret-a"}) {
        ASSERT_EQ(gateway.send(acme, 3), 2) << "before " << name;
        EXPECT_EQ(objection("DELETE", "calls/key?user=" + name), "") << name;
    }
    EXPECT_EQ(objection("PUT", "calls/key?ban=1h&user=ACME").find("no known"), std::string::npos);
    EXPECT_EQ(gateway.send(acme), 0);
}

TEST_F(AdminChanges, WhatCannotTakeEffectSaysWhy) {
    gateway.send({{"X-Shop", "north"}}, 2);
    EXPECT_THAT(objection("DELETE", "shops/key?header:X-Shop=nroth"), HasSubstr("spent nothing"));
    EXPECT_THAT(objection("PUT", "shops/key?ban=1h&header:X-Shop=nroth"), HasSubstr("spelling"));
    EXPECT_THAT(objection("PUT", "calls/key?ban=1h&user=sk-secret-unlisted"), HasSubstr("no known key or user"));
    EXPECT_THAT(objection("PUT", "calls/key?ban=1h&user=globex"), HasSubstr("unlimited"));
    EXPECT_THAT(objection("PUT", "addresses/key?ban=1h&ip=192.0.2.0/24"), HasSubstr("network"));
    EXPECT_THAT(objection("PUT", "trial/key?ban=1h&ip=192.0.2.1"), HasSubstr("dry run"));
    EXPECT_THAT(objection("DELETE", "trial/key?ip=192.0.2.1"), HasSubstr("dry run"));
    EXPECT_EQ(gateway.get("/v1/bans").json()["total"], 1);
}

TEST_F(AdminChanges, AKeyThatIsNotUtf8IsFoundAsTheListsShowIt) {
    const OperatedGateway::Headers latin{{"X-Shop", "caf\xE9"}};
    gateway.send(latin, 2);
    const std::string shown = gateway.get("/v1/limits/shops/top").json()["busiest"][0]["key"];
    ASSERT_TRUE(shown.ends_with("=caf%E9")) << shown;
    const std::string query = "key=" + shown.substr(0, shown.size() - 3) + "%25E9";
    EXPECT_EQ(objection("DELETE", "shops/key?" + query), "");
    EXPECT_EQ(gateway.send(latin), 1);
    EXPECT_EQ(objection("PUT", "shops/key?ban=1h&" + query), "");
    EXPECT_EQ(gateway.send(latin), 0);
    EXPECT_EQ(gateway.get("/v1/clients?q" + query.substr(3)).json()["bans"].size(), 1U);
}

}  // namespace
}  // namespace headgate::test
