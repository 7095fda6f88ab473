#pragma once

#include <string>

#include "message/client_stream.hpp"
#include "message/limit_headers.hpp"

namespace headgate {

// Empty for a status that has none.
[[nodiscard]] std::string_view reason_phrase(unsigned status);

// A reply that the gateway makes itself. Start one, add to it, and send it; reusing it allocates nothing.
class LocalReply {
public:
    // `content_type` and the text of added fields stay in place until it is sent.
    void start(unsigned status, std::string_view content_type = {}, std::string_view body = {});
    // An RFC 9457 problem.
    void start_problem(unsigned status, std::string_view detail);
    // The 429, or what the first refusing limit's `reject` makes of it.
    void start_refusal(const Decision& decision);

    [[nodiscard]] Fields& fields() { return head_.fields; }
    [[nodiscard]] unsigned status() const { return head_.status; }
    // Lets the script of the page that made the request read the reply.
    void allow_origin(const RequestHead& request);

    // Writes the whole reply and returns the bytes of body sent. The caller then finishes the stream.
    std::size_t write_to(ClientStream& stream, WallTime now);

private:
    // A flood is refused by the same limit again and again, so the body up to its wait is kept.
    struct LastRefusal {
        unsigned status = 0;
        std::string limit;
        std::string start;

        void remember(unsigned its_status, std::string_view its_limit, std::string_view its_start) {
            status = its_status;
            limit = its_limit;
            start = its_start;
        }
    };

    void begin_problem_body(std::string_view type);
    void begin_default_body(const Decision& decision);
    // `first` is the first limit that refuses.
    void write_default_body(const Decision& decision, std::size_t first, std::string_view retry_after);
    void write_custom_body(const LimitSpec& limit, std::string_view retry_after);
    void add_custom_fields(const CustomRefusal& custom);
    std::string_view date(WallTime now);

    ReplyHead head_;
    std::string_view content_type_;
    std::string body_;
    LastRefusal last_refusal_;
    Digits retry_after_;
    Digits length_;
    std::chrono::sys_seconds dated_;
    std::string date_;
};

}  // namespace headgate
