# What pip builds: dv's programs and its runtime library. They link the system's libraries, which
# scripts/wheel then has auditwheel copy into the wheel.

cmake_minimum_required(VERSION 3.25)
project(dv-wheel LANGUAGES C CXX)

set(DV_PREBUILT "" CACHE PATH "A build folder to take the programs from")
if(NOT DV_PREBUILT)
  set(DV_BUILD_TESTS OFF)
  set(DV_BUILD_SERVER ON)
  add_subdirectory(.. dv EXCLUDE_FROM_ALL)
  add_custom_target(programs ALL)
  add_dependencies(programs dv-all dv-serve DVRuntimeC)
  set(DV_PREBUILT ${PROJECT_BINARY_DIR}/dv)
endif()

find_library(DV_SENTENCEPIECE libsentencepiece.so.0 REQUIRED)
install(CODE "set(DV_BUILD [[${DV_PREBUILT}]])")
install(CODE "set(DV_SENTENCEPIECE [[${DV_SENTENCEPIECE}]])")
install(SCRIPT Bundle.cmake)
