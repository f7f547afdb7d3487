#include "dv/Dialect/Rehearsal.h"

#include <gtest/gtest.h>
#include <unistd.h>

TEST(Rehearsal, GivesTheProblemOrNothing) {
  EXPECT_EQ(dv::rehearse([] { return std::string(); }), "");
  EXPECT_EQ(dv::rehearse([] { return std::string("bad\n"); }), "bad\n");
}

TEST(Rehearsal, ACrashIsAProblem) {
  EXPECT_NE(dv::rehearse([]() -> std::string { std::abort(); }), "");
}

TEST(Rehearsal, WorkThatNeverEndsIsAProblem) {
  auto waitForever = []() -> std::string {
    while (true)
      pause();
  };
  EXPECT_NE(dv::rehearse(waitForever, /*mostSeconds=*/1), "");
}
