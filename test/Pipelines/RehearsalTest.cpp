#include "dv/Dialect/Rehearsal.h"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

TEST(Rehearsal, GivesTheProblemOrNothing) {
  EXPECT_EQ(dv::rehearse([] { return std::string(); }, 0), "");
  EXPECT_EQ(dv::rehearse([] { return std::string("bad\n"); }, 0), "bad\n");
}

TEST(Rehearsal, ACrashIsAProblem) {
  EXPECT_NE(dv::rehearse([]() -> std::string { std::abort(); }, 0), "");
}

TEST(Rehearsal, MemoryIsLimitedByTheSizeOfTheInput) {
  auto mapGigabyte = []() -> std::string {
    void *memory = mmap(nullptr, size_t{1} << 30, PROT_READ,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return memory == MAP_FAILED ? "refused" : "";
  };
  EXPECT_EQ(dv::rehearse(mapGigabyte, /*inputBytes=*/1000), "refused");
  EXPECT_EQ(dv::rehearse(mapGigabyte, /*inputBytes=*/100'000'000), "");
}

TEST(Rehearsal, WorkThatNeverEndsIsAProblem) {
  auto waitForever = []() -> std::string {
    while (true)
      pause();
  };
  EXPECT_NE(dv::rehearse(waitForever, 0, /*mostSeconds=*/1), "");
}
