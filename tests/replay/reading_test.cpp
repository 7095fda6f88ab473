#include <gmock/gmock.h>
#include <zlib.h>

#include <random>

#include "base/bad_input.hpp"
#include "replay/logs.hpp"

namespace headgate::test {
namespace {

using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;

// What was read, or why not.
std::string parsed(std::string_view line) {
    LogRecord record;
    if (const std::string_view problem = LogParser{true}.parse(line, record); !problem.empty())
        return std::string{problem};
    RequestHead head;
    RecordedIdentity who;
    record.describe(head, who);
    std::string text = fmt::format("{}|{}{}|{}|{} {}{}|{}", format_utc(record.time, "%F %H:%M:%E*S"),
                                   record.address ? record.address->to_string() : "", who.client, who.user, head.method,
                                   head.host, head.target, record.status);
    for (const Field& field : head.fields) text += fmt::format("|{}: {}", field.name, field.value);
    return text;
}

TEST(LogParser, CommonAndCombinedLines) {
    EXPECT_EQ(parsed(R"(192.0.2.1 - - [02/Jan/2030:03:04:05 -0130] "GET /a?b HTTP/1.0" 200 -)"),
              "2030-01-02 04:34:05|192.0.2.1||GET /a?b|200");
    EXPECT_EQ(
        parsed(
            R"(2001:db8::1 - Ada L [02/Jan/2030:03:04:05 +0000] "POST /\x22\" x HTTP/2.0" 401 9 "-" "a \"b\" \\" "10.0.0.1" 0.02)"),
        R"(2030-01-02 03:04:05|2001:db8::1|Ada L|POST /"" x|401|User-Agent: a "b" \|X-Forwarded-For: 10.0.0.1)");
    EXPECT_EQ(
        parsed(R"(a.example:443 192.0.2.1 - - [02/Jan/2030:03:04:05.25 +0000] "GET / HTTP/1.1" 200 1 "r" "cut sh)"),
        "2030-01-02 03:04:05.25|192.0.2.1||GET a.example:443/|200|Referer: r");
    EXPECT_EQ(parsed(R"(pc.example - - [2030-01-02T03:04:05Z] "GET http://b.example/c HTTP/1.1" 200 1)"),
              "2030-01-02 03:04:05|pc.example||GET b.example/c|200");
    EXPECT_EQ(parsed(R"(192.0.2.1 - - [02/Jan/2030:03:04:05 +0000] "\x16\x03" 400 0)"),
              "2030-01-02 03:04:05|192.0.2.1|| |400");
    EXPECT_THAT(parsed(R"(192.0.2.1 - - [02/Jan/2030:03:04:05 +0000] "GET /a)"), HasSubstr("cut short"));
    EXPECT_THAT(parsed(R"(192.0.2.1 - - [30/Feb/2030:03:04:05 +0000] "GET /" 200 1)"), HasSubstr("its time"));
}

TEST(LogParser, JsonLines) {
    EXPECT_EQ(
        parsed(
            R"({"headers": {"Host": "h", "A": ["1", "2"]}, "time": "2030-01-02 03:04:05.000006+01:00", "ip": "192.0.2.1:80",)"
            R"( "user": 7, "plan": null, "method": " PUT ", "path": "/p", "status": "404", "other": {"time": 1}})"),
        "2030-01-02 02:04:05.000006|192.0.2.1|7|PUT h/p|404|Host: h|A: 1|A: 2");
    EXPECT_EQ(parsed(R"({"time": 1893456000.5})"), "2030-01-01 00:00:00.5||| |0");
    EXPECT_THAT(parsed(R"({"time": "2030-01-02T03:04:05"})"), HasSubstr("with a zone"));
    EXPECT_THAT(parsed(R"({"time": 1893456000000})"), HasSubstr("its `time`"));
    EXPECT_THAT(parsed(R"({"when": 1})"), HasSubstr("no `time`"));
    EXPECT_THAT(parsed(R"({"time": "2030-01-02T03:04:05Z", "ip)"), HasSubstr("not valid JSON"));
}

struct InOrder {
    explicit InOrder(const std::vector<std::string>& contents, std::size_t room = OrderedLog::default_max_held_bytes) {
        const Logs logs{contents};
        OrderedLog log{logs.paths, false, room};
        for (LogRecord record; log.next(record);) {
            places.push_back(fmt::format("{}:{}", record.file, record.line));
            times.push_back(record.time);
        }
        flaws = log.flaws();
    }

    std::vector<std::string> places;
    std::vector<WallTime> times;
    LogFlaws flaws;
};

std::string complaint_of(const std::vector<std::string>& contents) {
    try {
        return "read " + std::to_string(InOrder{contents}.places.size());
    } catch (const BadInput& problem) {
        return problem.what();
    }
}

std::string gzipped(const std::string& text) {
    const TempFolder folder;
    gzFile file = gzopen((folder.path() / "z").c_str(), "wb");
    gzputs(file, text.c_str());
    gzclose(file);
    return read_file(folder.path() / "z");
}

TEST(OrderedLog, FiveMinutesOfDisorderAreMendedAndMoreIsReported) {
    const InOrder log{
        {line_at(0) + line_at(1) + line_at(400) + line_at(100) + line_at(99.999) + line_at(400) + line_at(200)}};
    EXPECT_THAT(log.places, ElementsAre("0:1", "0:2", "0:4", "0:7", "0:3", "0:6"));
    EXPECT_THAT(log.flaws.late.examples, ElementsAre(EndsWith(":5: it is over five minutes out of order")));
}

TEST(OrderedLog, OneWrongDateCostsNoOtherLine) {
    const InOrder log{
        {line_at(9e7) + line_at(1) + line_at(2) + line_at(8e7) + line_at(3) + line_at(-9e7) + line_at(4)}};
    EXPECT_THAT(log.places, ElementsAre("0:2", "0:3", "0:5", "0:7", "0:4", "0:1"));
    EXPECT_EQ(log.flaws.late.count, 1U);
}

TEST(OrderedLog, FilesAreMergedByTime) {
    std::mt19937 random{5};
    std::vector<std::string> files(4);
    for (int i = 0; i < 3000; ++i)
        files[i < 1000 ? 2 : random() % 2] += line_at(i * 10 - static_cast<int>(random() % 300));
    files[1] = gzipped(files[1]);
    const InOrder log{files};
    EXPECT_EQ(log.times.size(), 3000U);
    EXPECT_TRUE(std::is_sorted(log.times.begin(), log.times.end()));
}

TEST(OrderedLog, ADenseLogStaysWithinItsRoom) {
    std::string text;
    for (int i = 1; i <= 1000; ++i) text += line_at(i / 100.0);
    const InOrder log{{text + line_at(9.995) + line_at(0)}, 10'000};
    EXPECT_EQ(log.times.size(), 1001U);
    EXPECT_TRUE(std::is_sorted(log.times.begin(), log.times.end()));
    EXPECT_THAT(log.flaws.late.examples, ElementsAre(HasSubstr(":1002: it is out of order in a very dense log")));
}

TEST(OrderedLog, UnreadableLinesAreCountedAndBlankOnesAreNot) {
    std::string last = line_at(2);
    last.pop_back();
    const InOrder log{{"\xEF\xBB\xBF" + line_at(0) + " \r\n" + std::string(3 << 20, 'x') + "\n1\n2\n3\n4\n5\n" + last +
                       "\r\n" + last}};
    EXPECT_THAT(log.places, ElementsAre("0:1", "0:9", "0:10"));
    EXPECT_EQ(log.flaws.unreadable.count, 6U);
    EXPECT_THAT(log.flaws.unreadable.examples, testing::SizeIs(5));
    EXPECT_THAT(log.flaws.unreadable.examples.at(0), EndsWith(":3: it is 1 MiB long or more"));
}

TEST(OrderedLog, ACutArchiveIsReadAsFarAsItGoes) {
    const std::string archive = gzipped(line_at(0) + line_at(1));
    const InOrder log{{archive.substr(0, archive.size() - 4)}};
    EXPECT_EQ(log.times.size(), 2U);
    EXPECT_EQ(log.flaws.cut_short.size(), 1U);
}

TEST(OrderedLog, AFileThatIsNoLogIsAnError) {
    EXPECT_THAT(complaint_of({line_at(0), "time,ip\n"}), HasSubstr("/1 has no readable line (line 1: it is neither"));
    EXPECT_THAT(complaint_of({"\n"}), HasSubstr("is empty; expected"));
    EXPECT_THAT(complaint_of({"\xFF\xFE{"}), HasSubstr("UTF-16"));
    EXPECT_THAT(complaint_of({"[\n]\n"}), HasSubstr("JSON array"));
    EXPECT_THAT(complaint_of({"BZh9"}), HasSubstr("not with gzip"));
    EXPECT_THAT(complaint_of({gzipped(line_at(0)).replace(12, 4, "????")}), HasSubstr("damaged"));
}

}  // namespace
}  // namespace headgate::test
