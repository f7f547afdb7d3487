# What pip builds: dv's tools, and a folder of them that needs nothing else.

cmake_minimum_required(VERSION 3.25)
project(dv-wheel LANGUAGES C CXX)

set(DV_PREBUILT "" CACHE PATH "A build folder to take the tools from")
set(tools dv dv-opt dv-translate)
if(NOT DV_PREBUILT)
  set(DV_BUILD_TESTS OFF)
  add_subdirectory(.. dv EXCLUDE_FROM_ALL)
  add_custom_target(tools ALL)
  add_dependencies(tools ${tools} DVRuntimeC)
  set(DV_PREBUILT ${PROJECT_BINARY_DIR}/dv)
endif()

list(TRANSFORM tools PREPEND ${DV_PREBUILT}/bin/)
install(CODE "set(DV_TOOLS [[${tools}]])")
install(CODE "set(DV_RUNTIME [[${DV_PREBUILT}/lib/libDVRuntimeC.so.1]])")
# The runtime opens this library by name, so no search of what it links finds it.
find_library(DV_SENTENCEPIECE libsentencepiece.so.0 REQUIRED)
install(CODE "set(DV_OPENED [[${DV_SENTENCEPIECE}]])")
install(SCRIPT ../cmake/Bundle.cmake)
