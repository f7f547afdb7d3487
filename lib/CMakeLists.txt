# A folder may use only those it links here; test/layers_test.py checks that.

dv_add_library(Runtime)
# Most of these are behind TensorFlow's own kernels, so the answers agree.
target_link_libraries(DVRuntime PRIVATE ${DV_RE2} ${DV_FARMHASH} ${DV_LEVELDB} Eigen3::Eigen
                      ICU::uc GIF::GIF JPEG::JPEG PNG::PNG ZLIB::ZLIB Threads::Threads
                      ${CMAKE_DL_LIBS})
set(generated ${CMAKE_CURRENT_BINARY_DIR}/Runtime)
target_include_directories(DVRuntime SYSTEM PRIVATE ${DV_HIGHWAYHASH} ${DV_FLATBUFFERS}
                           ${DV_PROTOZERO} ${DV_SENTENCEPIECE_HEADERS} ${generated})
add_custom_command(
  OUTPUT ${generated}/Program_generated.h
  COMMAND ${DV_FLATC} --cpp --scoped-enums -o ${generated}
          ${CMAKE_CURRENT_SOURCE_DIR}/Runtime/Files/Program.fbs
  DEPENDS Runtime/Files/Program.fbs)
# Clang blames us for what libstdc++ 12's stable_sort calls.
target_compile_options(DVRuntime PRIVATE -Wno-deprecated-declarations)
# Nothing reads it, and a sine and a cosine can then be one call.
target_compile_options(DVRuntime PRIVATE -fno-math-errno)
# The only code of dv's own that runs while a model serves.
target_compile_options(DVRuntime PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O2>)
target_sources(DVRuntime PRIVATE ${generated}/Program_generated.h)
target_precompile_headers(DVRuntime PRIVATE <algorithm> <any> <chrono> <complex> <functional> <map>
                          <memory> <mutex> <span> <sstream> <unordered_map> <variant>)

dv_add_library(Simulator)
target_link_libraries(DVSimulator PUBLIC DVRuntime)
target_compile_options(DVSimulator PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O2>)

if(DV_BUILD_SERVER)
  include(${PROJECT_SOURCE_DIR}/cmake/Server.cmake)
endif()

dv_add_library(Dialect)
dv_use_mlir(DVDialect)

dv_add_library(Analysis)
dv_use_mlir(DVAnalysis DVDialect)

dv_add_library(Transforms)
dv_use_mlir(DVTransforms DVAnalysis)

dv_add_library(Core)
dv_use_mlir(DVCore DVDialect DVRuntime)

foreach(folder Schedule StableHlo)
  dv_add_library(${folder})
  dv_use_mlir(DV${folder} DVCore)
endforeach()

set(generated ${PROJECT_BINARY_DIR}/include/dv/TensorFlow/Format)
file(MAKE_DIRECTORY ${generated})
set(protos graph saved_model checkpoint serving)
list(TRANSFORM protos PREPEND ${generated}/ OUTPUT_VARIABLE stems)
list(TRANSFORM stems APPEND .pb.cc OUTPUT_VARIABLE protoSources)
list(TRANSFORM stems APPEND .pb.h OUTPUT_VARIABLE protoHeaders)
list(TRANSFORM protos APPEND .proto)
list(TRANSFORM protos PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/TensorFlow/Format/)
add_custom_command(
  OUTPUT ${protoSources} ${protoHeaders}
  COMMAND protobuf::protoc -I${CMAKE_CURRENT_SOURCE_DIR}/TensorFlow/Format
          --cpp_out=${generated} ${protos}
  DEPENDS ${protos})
dv_add_library(TensorFlow/Format)
target_sources(DVFormat PRIVATE ${protoSources})
target_link_libraries(DVFormat PUBLIC DVUsesLLVM protobuf::libprotobuf DVRuntime)

dv_add_library(TensorFlow/Rules)
dv_use_mlir(DVRules DVCore)
target_include_directories(DVRules SYSTEM PRIVATE ${DV_PROTOZERO})

foreach(folder Import Export)
  dv_add_library(TensorFlow/${folder})
  dv_use_mlir(DV${folder} DVRules DVFormat)
endforeach()

foreach(folder Repair Report)
  dv_add_library(TensorFlow/${folder})
  dv_use_mlir(DV${folder} DVAnalysis DVRules)
endforeach()

dv_add_library(TensorFlow/Xla)
dv_use_mlir(DVXla DVRules DVStableHlo)

dv_add_library(Codegen)
dv_use_mlir(DVCodegen DVDialect DVRuntime)
target_link_libraries(DVCodegen PRIVATE ${DV_LLD_ELF} ${DV_LLD_COMMON}
                      ZLIB::ZLIB ${DV_ZSTD})
target_compile_definitions(DVCodegen PRIVATE DV_CUDA_ROOT="${DV_CUDA_ROOT}")
# Its headers are the costliest to parse, so it has only two groups: the sources
# that write MLIR, and those that work on LLVM's IR.
get_target_property(sources DVCodegen SOURCES)
set_source_files_properties(${sources} PROPERTIES UNITY_GROUP Mlir)
list(FILTER sources INCLUDE REGEX "/(Instructions|Native|Simulation|Toolkit).cpp$")
set_source_files_properties(${sources} PROPERTIES UNITY_GROUP Llvm)

dv_add_library(Pipelines)
dv_use_mlir(DVPipelines DVCodegen DVExport DVImport DVRepair DVReport DVSchedule
            DVTransforms DVXla)

# `dv verify` carries the script that it runs in the user's Python.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS Verify/tensorflow_side.py)
file(READ Verify/tensorflow_side.py script)
file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/include/dv/Verify/tensorflow_side.py.inc
     CONTENT "R\"script(${script})script\"")
dv_add_library(Verify)
dv_use_mlir(DVVerify DVPipelines)

dv_add_c_library(Runtime DVSimulator)
dv_add_c_library(Compiler DVPipelines)
target_precompile_headers(DVCompilerC REUSE_FROM DVPrecompiled)
set(DV_LIBRARIES ${DV_LIBRARIES} PARENT_SCOPE)
