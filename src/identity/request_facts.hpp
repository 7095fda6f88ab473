#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "identity/clients.hpp"
#include "identity/fact.hpp"
#include "identity/json_scanner.hpp"

namespace headgate {

// What a log says of a request's sender; empty where it says nothing.
struct RecordedIdentity {
    std::string_view user;
    std::string_view location;
    std::string_view plan;
    // A name in place of an address.
    std::string_view client;
};

// Works out the attributes of one request after another, each at most once and only when asked. One for each thread.
class RequestFacts {
public:
    struct Request {
        const RequestHead* head = nullptr;
        IpAddress peer;
        WallTime time;
        std::optional<std::string_view> body;
        // Set for a request from a log, whose credentials may be fingerprints already.
        const RecordedIdentity* recorded = nullptr;
    };

    explicit RequestFacts(const Clients& clients);

    void begin(const Request& request);

    // Not for `server` and `param`, which depend on the rules. `path` is normalised, and `ip` is the client's network.
    const Fact& get(const Attribute& attribute) { return resolved(attribute); }
    // The first value as logs and counters have it; empty if there is none.
    std::string_view shown(const Attribute& attribute);

    [[nodiscard]] const Clients& clients() const { return clients_; }
    [[nodiscard]] const RequestHead& head() const { return *request_.head; }
    [[nodiscard]] const IpAddress& address() const { return address_; }
    [[nodiscard]] bool is_recorded() const { return request_.recorded != nullptr; }
    // An attribute of the body was asked for, and taken as absent because the body is not here yet.
    [[nodiscard]] bool wants_body() const { return wants_body_; }
    // The location in the letter case of its source.
    std::string_view location_name();
    // Why a token that was sent gives no claims; empty if it does, or none was sent.
    std::string_view token_problem() { return token().problem; }

private:
    struct Slot {
        std::uint64_t request = 0;
        Fact fact;
    };

    Fact& resolved(const Attribute& attribute) {
        Slot& slot = slots_[attribute.slot];
        if (slot.request != request_number_) {
            slot.request = request_number_;
            resolve(attribute, slot.fact);
        }
        return slot.fact;
    }
    void resolve(const Attribute& attribute, Fact& fact);
    void resolve_user(Fact& user);
    void take_recorded_user(Fact& user);
    bool identify_by_credential(const std::string& credential, Fact& user);
    void resolve_plan(Fact& plan);
    void resolve_location(Fact& location);
    void locate(Fact& location);
    void resolve_claim(const Attribute& attribute, Fact& fact);
    void resolve_body(const Attribute& attribute, Fact& fact);
    bool take_from(const Attribute& source, Fact& fact);
    const TokenReading& token();

    const Clients& clients_;
    std::vector<Slot> slots_;
    std::vector<GeoLookup> geoip_;
    std::vector<const Place*> places_;
    std::optional<TokenReader> token_reader_;
    JsonScanner json_;
    // Built when a log first names a user.
    std::optional<KeyDirectory::PlansByUser> plans_by_user_;

    std::uint64_t request_number_ = 0;
    Request request_;
    IpAddress address_;
    bool wants_body_ = false;
    std::optional<TokenReading> token_;
    bool token_conflicts_ = false;
    std::string_view account_plan_;
    std::string location_name_;
};

}  // namespace headgate
