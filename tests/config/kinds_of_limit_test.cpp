#include <gmock/gmock.h>

#include "config/loading.hpp"

namespace headgate::test {
namespace {

using testing::HasSubstr;

std::string mistakes_in(const std::string& keys) {
    return joined(try_rules(with_limit("per: ip, " + keys)).errors);
}

TEST(Bandwidth, BurstsForATenthOfASecondUnlessToldOtherwise) {
    const Config rules = valid_rules(with_limit("per: ip, bandwidth: 60MB/minute, overrides: {10.0.0.1: 5B/s}"));
    const LimitSpec& spec = rules.limits->front();
    EXPECT_EQ(spec.bandwidth, Direction::download);
    EXPECT_EQ(spec.quotas.at(0).capacity, 100'000);
    EXPECT_EQ(spec.quotas.at(1).capacity, 1);
    EXPECT_EQ(valid_rules(with_limit("per: ip, bandwidth: 1MiB/s, direction: upload, burst: 64KiB")).sentences.front(),
              "r: each address may upload 1 MiB per second (paced, in bursts of 64 KiB).");
}

TEST(Bandwidth, RefusesWhatWouldHaveNoEffect) {
    EXPECT_THAT(mistakes_in("bandwidth: 10M/s"), HasSubstr("such as 1MB/second"));
    EXPECT_THAT(mistakes_in("bandwidth: 0/s"), HasSubstr("stall for ever"));
    EXPECT_THAT(mistakes_in("rate: 1/s, direction: upload"), HasSubstr("goes with `bandwidth`"));
    for (const std::string key :
         {"ban: 1h", "cost: 2", "sync: exact", "mode: dry_run", "queue: 5", "algorithm: token_bucket"}) {
        EXPECT_THAT(mistakes_in("bandwidth: 1MB/s, " + key), HasSubstr('`' + key.substr(0, key.find(':')) + '`'));
    }
}

TEST(Rate, AllValuesOfALimitHaveOneUnit) {
    EXPECT_THAT(mistakes_in("rate: 10GB/day, overrides: {10.0.0.1: 5/day}"), HasSubstr("another unit"));
    EXPECT_THAT(mistakes_in("distinct: 1KB/s, of: path"), HasSubstr("plain number"));
    const Config rules = valid_rules(with_limit("per: ip, rate: 10GB/day, overrides: {10.0.0.1: 0/s}"));
    EXPECT_EQ(rules.limits->front().unit, Unit::bytes);
    EXPECT_THAT(rules.sentences.front(), HasSubstr("may spend 10 GB per day"));
}

TEST(Rate, ATokenBucketMayHaveAFairQueue) {
    const LimitSpec spec =
        valid_rules(with_limit("per: global, rate: 9/s, algorithm: token_bucket, queue: 50, wait: 2s, fair: ip"))
            .limits->front();
    EXPECT_EQ(spec.queue.value().places, 50U);
    EXPECT_TRUE(spec.queue->fair);
    EXPECT_EQ(spec.quotas.front().capacity, 9);
    EXPECT_THAT(mistakes_in("rate: 9/s, algorithm: leaky_bucket, fair: ip"), HasSubstr("or a token bucket"));
}

}  // namespace
}  // namespace headgate::test
