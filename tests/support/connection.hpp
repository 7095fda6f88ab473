#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

// Blocking sockets on loopback, and a reading of HTTP that shares no code with the gateway's.
// A call that gets nowhere for 20 seconds throws.
namespace headgate::test {

using FieldList = std::vector<std::pair<std::string, std::string>>;

struct Message {
    // The first line.
    std::string line;
    // Of a reply; 0 when the connection ended instead.
    unsigned status = 0;
    FieldList fields;
    std::string body;
    FieldList trailers;
    // False when the connection ended before the message did.
    bool complete = false;

    // The first of that name, in any case; empty when there is none.
    [[nodiscard]] std::string field(const std::string& name) const;
    [[nodiscard]] std::vector<std::string> all(const std::string& name) const;
    [[nodiscard]] bool has(const std::string& name) const { return !all(name).empty(); }
};

// `fields` are whole lines without their ends, such as "X-API-Key: ada". Host and Content-Length are added.
[[nodiscard]] std::string request_text(const std::string& method, const std::string& target,
                                       const std::vector<std::string>& fields = {}, const std::string& body = "");
[[nodiscard]] std::string reply_text(unsigned status, const std::string& body = "",
                                     const std::vector<std::string>& fields = {});

class Connection {
public:
    // `from` is the loopback address to connect from, which makes it another client.
    explicit Connection(std::uint16_t port, const std::string& host = "127.0.0.1", const std::string& from = "");
    [[nodiscard]] static Connection adopt(int descriptor);
    Connection(Connection&& other) noexcept;
    Connection& operator=(Connection&& other) noexcept;
    ~Connection() { close(); }

    // False when the other end has gone.
    bool send(std::string_view bytes);
    // Sends as much as is taken before the other end stops reading, and returns how much that was.
    std::size_t send_until_blocked(std::string_view bytes);
    void finish_sending();
    void close();
    void reset();

    [[nodiscard]] Message read_head();
    // Reads the body that `message`'s head announces.
    void read_body(Message& message);
    Message read_message();
    // Up to and including `end`, or whatever came before the connection ended.
    std::string read_until(std::string_view end);
    std::string read(std::size_t count);
    std::string read_to_end();
    // Waits for the other end to close; false if it sends something instead.
    [[nodiscard]] bool awaits_close();
    // Without waiting: neither bytes nor an end have come.
    [[nodiscard]] bool is_silent() const;
    [[nodiscard]] bool was_reset() const { return was_reset_; }

    Message request(const std::string& method, const std::string& target, const std::vector<std::string>& fields = {},
                    const std::string& body = "");
    Message get(const std::string& target, const std::vector<std::string>& fields = {}) {
        return request("GET", target, fields);
    }

    [[nodiscard]] int descriptor() const { return descriptor_; }

private:
    Connection() = default;
    bool fill();
    bool read_fields(FieldList& fields);
    bool read_chunks(Message& message);

    int descriptor_ = -1;
    std::string input_;
    bool was_reset_ = false;
};

// A port on which the test itself plays the server.
class Listener {
public:
    explicit Listener(const std::string& host = "127.0.0.1", std::uint16_t port = 0, int backlog = 1024);
    Listener(const Listener&) = delete;
    Listener& operator=(const Listener&) = delete;
    ~Listener();

    [[nodiscard]] std::uint16_t port() const { return port_; }
    [[nodiscard]] std::string url() const;
    [[nodiscard]] Connection accept();
    // Whether someone has connected, within that many milliseconds.
    [[nodiscard]] bool has_caller(int patience = 0) const;

private:
    std::string host_;
    int descriptor_;
    std::uint16_t port_ = 0;
};

// A port that nothing listens on, for a program that must be told one. It is below the range that the system hands
// out, and no other test gets it while this process lives.
[[nodiscard]] std::uint16_t free_port();
[[nodiscard]] bool is_listening(std::uint16_t port);

}  // namespace headgate::test
