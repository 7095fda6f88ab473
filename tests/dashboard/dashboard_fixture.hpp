#pragma once

#include <gmock/gmock.h>

#include "support/browser.hpp"
#include "support/gateway_process.hpp"
#include "support/origin.hpp"

namespace headgate::test {

class Dashboard : public testing::Test {
protected:
    void start(const std::string& upstream, const std::string& admin = "127.0.0.1:0") {
        rules = "upstream: " + upstream + "\nadmin: " + admin + R"(
watch: false
clients: {user: "header:X-API-Key"}
limits:
  - {name: shops, per: "header:X-Shop", rate: 3/hour, missing: skip}
  - {name: users, per: user, rate: 2/hour, missing: skip}
  - {name: slots, per: server, concurrent: 1, queue: 10, wait: 60s}
)";
        gateway.emplace(rules);
        browser.open(address());
    }
    [[nodiscard]] std::string address() const {
        return "http://127.0.0.1:" + std::to_string(gateway->admin_port()) + "/";
    }
    void send(const std::string& field, int count) {
        for (int i = 0; i < count; ++i) gateway->get("/", {field});
    }
    void tab_to(const std::string& selector) {
        const std::string has_focus = "document.activeElement.matches(" + nlohmann::json(selector).dump() + ")";
        for (int presses = 0; presses < 40 && browser.evaluate(has_focus) != true; ++presses) browser.press("Tab");
        ASSERT_EQ(browser.evaluate(has_focus), true) << selector << " is out of the keyboard's reach";
    }
    void TearDown() override {
        EXPECT_THAT(browser.complaints(), testing::IsEmpty());
        for (const std::string& url : browser.requested_urls()) {
            // Chromium draws a date field's icon from a `data:` URL.
            EXPECT_THAT(url, testing::AnyOf(testing::StartsWith("http://127.0.0.1:"), testing::StartsWith("data:")));
        }
    }

    Origin origin;
    std::string rules;
    std::optional<GatewayProcess> gateway;
    Browser browser;
};

}  // namespace headgate::test
