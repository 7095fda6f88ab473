#include "logging/console.hpp"

#include <fcntl.h>
#include <gtest/gtest.h>

#include <future>

#include "support/files.hpp"
#include "support/manual_executor.hpp"

namespace headgate::test {
namespace {

using namespace std::chrono_literals;

TEST(Console, AMessageIsOneLineWithItsTimeAndLevel) {
    const TempFolder folder;
    const std::filesystem::path file = folder.write("log", "");
    const int descriptor = ::open(file.c_str(), O_WRONLY);
    ManualExecutor clock;
    clock.advance(24h * 59 + 3723s + 45us);
    {
        Console console{clock, descriptor};
        console.debug("unseen");
        console.warn("one\nforged line");
    }
    ::close(descriptor);
    EXPECT_EQ(read_file(file), "2024-02-29T01:02:03.000045Z warning: one forged line\n");
}

TEST(Console, NoSecondShowsMoreThanTenRefusals) {
    const ManualExecutor clock;
    Console console{clock, STDERR_FILENO};
    const auto shown_at = [&console](Duration time) {
        int shown = 0;
        while (console.admits_refusal(SteadyTime{time})) ++shown;
        return shown;
    };
    EXPECT_TRUE(console.admits_refusal(SteadyTime{0ms}));
    EXPECT_EQ(shown_at(900ms), 9);
    EXPECT_EQ(shown_at(1100ms), 1);
    EXPECT_EQ(shown_at(1900ms), 9);
}

TEST(LineWriter, AFullDiskIsReportedAndItsLinesAreCounted) {
    std::promise<std::string> cause;
    LineWriter writer{[&cause](std::string_view text) { cause.set_value(std::string{text}); }};
    writer.write_to("/dev/full");
    writer.write("lost\n");
    EXPECT_EQ(cause.get_future().get(), "No space left on device");
    EXPECT_EQ(writer.dropped(), 1);
}

}  // namespace
}  // namespace headgate::test
