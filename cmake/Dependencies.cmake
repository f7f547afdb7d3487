# Debian keeps each LLVM release under its own prefix.
list(APPEND CMAKE_PREFIX_PATH /usr/lib/llvm-22)
find_package(MLIR 22.1 REQUIRED CONFIG)
find_library(DV_LLD_ELF lldELF HINTS ${LLVM_LIBRARY_DIR} REQUIRED)
find_library(DV_LLD_COMMON lldCommon HINTS ${LLVM_LIBRARY_DIR} REQUIRED)
find_library(DV_ZSTD zstd REQUIRED)
find_package(ZLIB REQUIRED)

find_package(Protobuf REQUIRED)
find_package(Threads REQUIRED)
find_library(DV_LEVELDB leveldb REQUIRED)
find_library(DV_RE2 re2 REQUIRED)
find_library(DV_FARMHASH farmhash REQUIRED)
find_path(DV_HIGHWAYHASH highwayhash/sip_hash.h REQUIRED)
# Of these two the runtime uses only headers.
find_path(DV_FLATBUFFERS flatbuffers/flatbuffers.h REQUIRED)
find_path(DV_PROTOZERO protozero/pbf_message.hpp REQUIRED)
# The runtime opens this one when a model needs it. SentencepieceModel.cpp says why.
find_path(DV_SENTENCEPIECE_HEADERS sentencepiece_processor.h REQUIRED)
find_program(DV_FLATC flatc REQUIRED)
find_package(Eigen3 3.4 REQUIRED CONFIG)
find_package(ICU REQUIRED COMPONENTS uc)
find_package(GIF 5.1 REQUIRED)
find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)

# dv links nothing from the toolkit. It runs ptxas and reads libdevice when it
# compiles for CUDA, and this is where it looks unless CUDA_HOME says otherwise.
set(DV_CUDA_ROOT "")
if(DV_ENABLE_CUDA)
  find_package(CUDAToolkit QUIET)
  if(CUDAToolkit_FOUND)
    cmake_path(GET CUDAToolkit_BIN_DIR PARENT_PATH DV_CUDA_ROOT)
  endif()
endif()
if(NOT DV_CUDA_ROOT)
  message(STATUS "No CUDA Toolkit: the cuda and cuda-sim targets will refuse")
endif()

find_program(DV_CCACHE ccache)
if(DV_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # Without these, ccache skips every file that uses a precompiled header.
  set(CMAKE_CXX_COMPILER_LAUNCHER env
      CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
      ${DV_CCACHE})
endif()
