#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "llm/json_paths.hpp"
#include "llm/token_estimate.hpp"

namespace headgate::llm {

inline constexpr std::size_t max_json_depth = 512;
inline constexpr std::size_t max_kept_text = 256;

struct JsonValue {
    // An object or array is told as it opens.
    enum class Kind : std::uint8_t { string, number, yes, no, null, object, array };

    Kind kind = Kind::null;
    // Of a string or number. Empty if it is longer than `max_kept_text`.
    std::string_view text;
    // Its bytes in the document. For an object or array, its opening bracket.
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
    TokenEstimate estimate;

    // Lenient servers take any other value for true.
    [[nodiscard]] bool may_be_true() const { return kind != Kind::no && kind != Kind::null; }
    // A number that is not negative, in quotes or not. Rounded up, and at most `max_token_count`.
    [[nodiscard]] std::optional<Units> count() const;
};

// Sums and products of a few such counts cannot overflow.
inline constexpr Units max_token_count = 1'000'000'000'000;

class JsonHandler {
public:
    virtual void on_value(JsonPath::Field field, const JsonValue& value) = 0;

protected:
    ~JsonHandler() = default;
};

// Checks JSON that comes in pieces, in one pass and constant memory, and tells a handler the values at its paths.
class JsonReader {
public:
    enum class Mode {
        // One document, all of whose other text is estimated.
        request,
        // Any number of documents, one after another or in an array.
        reply,
    };

    struct Container {
        // Null where no path leads.
        const JsonPath* path;
        bool is_array;
    };

    // Where a value begins, with all that was read before it.
    struct Place {
        std::vector<Container> open;
        const JsonPath* path = nullptr;
        std::uint64_t offset = 0;
    };

    JsonReader(JsonHandler& handler, Mode mode) : handler_{handler}, mode_{mode} {}

    void start(const JsonPath& paths);
    void feed(std::string_view piece);
    // While the handler is told of `value`, which is an object's member.
    void note_place(const JsonValue& value, Place& place) const;
    // After `start`: as if the bytes before that place were fed again, but the handler is told nothing.
    void skip_to(const Place& place);

    [[nodiscard]] bool has_failed() const { return state_ == State::failed; }
    // No document is left half read.
    [[nodiscard]] bool is_complete() const { return state_ == State::done; }
    // The bytes read; after a failure, those before it.
    [[nodiscard]] std::uint64_t offset() const { return offset_; }
    // The names and values that the handler was not told.
    [[nodiscard]] TextWeight other_weight() const { return other_weight_; }
    // A name of the paths that the document has in another letter case; empty if there is none.
    [[nodiscard]] std::string_view miscased_name() const { return miscased_name_; }

private:
    enum class State : std::uint8_t {
        value,
        first_element,
        first_name,
        name,
        colon,
        after_value,
        string,
        escape,
        code_point,
        bare,
        done,
        failed,
    };

    // Each reads on from `at`, and returns where it stopped.
    const char* read_structure(const char* at, const char* end);
    const char* read_string(const char* at, const char* end);
    const char* read_bare(const char* at, const char* end);

    void begin_value(const char* at);
    void begin_token(State state, const char* at);
    void read_escape(char c);
    void read_code_point_digit(char c);
    void add_escaped(std::uint32_t code_point);
    void keep(std::string_view text);
    void end_name(std::string_view name);
    void end_value(JsonValue::Kind kind, std::string_view text, const char* end);
    void close(bool is_array);

    [[nodiscard]] std::string_view kept() const { return {kept_.data(), kept_size_ > kept_.size() ? 0 : kept_size_}; }
    [[nodiscard]] bool is_wanted() const { return path_ != nullptr && path_->field() != 0; }
    [[nodiscard]] std::uint64_t offset_of(const char* at) const {
        return offset_ + static_cast<std::uint64_t>(at - piece_);
    }

    JsonHandler& handler_;
    Mode mode_;
    const JsonPath* root_ = nullptr;
    State state_ = State::failed;
    std::vector<Container> open_;
    // Of the value that is being read, or comes next.
    const JsonPath* path_ = nullptr;
    const char* piece_ = nullptr;
    std::uint64_t offset_ = 0;
    TextWeight other_weight_ = 0;
    std::string_view miscased_name_;

    bool is_name_ = false;
    std::uint64_t token_offset_ = 0;
    TokenEstimate estimate_;
    std::uint32_t code_point_ = 0;
    unsigned code_point_digits_ = 0;
    // The token so far, where it has escapes or spans pieces.
    std::size_t kept_size_ = 0;
    std::array<char, max_kept_text> kept_;
};

}  // namespace headgate::llm
