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

struct InOrder {
    explicit InOrder(const std::vector<std::string>& contents, std::size_t room = OrderedLog::default_max_held_bytes) {
        const Logs logs{contents};
        OrderedLog log{logs.paths, {}, room};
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
    EXPECT_THAT(log.places, ElementsAre("0:2", "0:3", "0:5", "0:7"));
    EXPECT_EQ(log.flaws.late.count, 3U);
}

TEST(OrderedLog, LinesStampedAheadAreTheOnesSkipped) {
    for (const int wrong_lines : {1, 10}) {
        std::string text;
        for (int i = 0; i < 4000; ++i) {
            for (int wrong = 0; i == 1000 && wrong < wrong_lines; ++wrong) text += line_at(i + 3600);
            text += line_at(i);
        }
        const InOrder log{{text}};
        EXPECT_EQ(log.times.size(), 4000U);
        EXPECT_EQ(log.flaws.late.count, static_cast<std::uint64_t>(wrong_lines));
        EXPECT_THAT(log.flaws.late.examples.at(0), HasSubstr(":1001: it is over five minutes ahead"));
    }
}

TEST(OrderedLog, AQuietHourIsNoWrongDate) {
    const InOrder log{{line_at(0) + line_at(3600) + line_at(3590) + line_at(7200) + line_at(20'000)}};
    EXPECT_THAT(log.places, ElementsAre("0:1", "0:3", "0:2", "0:4", "0:5"));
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
