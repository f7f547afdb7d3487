# A folder may use only those it links here; test/layers_test.py checks that.

dv_add_library(Runtime)
# These are the libraries behind TensorFlow's own kernels, so the answers agree.
target_link_libraries(DVRuntime PRIVATE ${DV_RE2} ${DV_FARMHASH} Eigen3::Eigen
                      ICU::uc JPEG::JPEG PNG::PNG ZLIB::ZLIB Threads::Threads
                      ${CMAKE_DL_LIBS})
target_include_directories(DVRuntime SYSTEM PRIVATE ${DV_HIGHWAYHASH})
# Clang blames us for what libstdc++ 12's stable_sort calls.
target_compile_options(DVRuntime PRIVATE -Wno-deprecated-declarations)
# The only code of dv's own that runs while a model serves.
target_compile_options(DVRuntime PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O2>)

dv_add_library(Dialect)
dv_use_mlir(DVDialect)

dv_add_library(Ops)
dv_use_mlir(DVOps DVDialect DVRuntime)

set(generated ${PROJECT_BINARY_DIR}/include/dv/Format)
file(MAKE_DIRECTORY ${generated})
set(protos graph saved_model checkpoint serving)
list(TRANSFORM protos PREPEND ${generated}/ OUTPUT_VARIABLE stems)
list(TRANSFORM stems APPEND .pb.cc OUTPUT_VARIABLE protoSources)
list(TRANSFORM stems APPEND .pb.h OUTPUT_VARIABLE protoHeaders)
list(TRANSFORM protos APPEND .proto)
list(TRANSFORM protos PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/Format/)
add_custom_command(
  OUTPUT ${protoSources} ${protoHeaders}
  COMMAND protobuf::protoc -I${CMAKE_CURRENT_SOURCE_DIR}/Format
          --cpp_out=${generated} ${protos}
  DEPENDS ${protos})
dv_add_library(Format)
target_sources(DVFormat PRIVATE ${protoSources})
target_link_libraries(DVFormat PUBLIC DVUsesLLVM protobuf::libprotobuf
                      PRIVATE ${DV_LEVELDB})

foreach(folder Import Export)
  dv_add_library(${folder})
  dv_use_mlir(DV${folder} DVOps DVFormat)
endforeach()

dv_add_library(Analysis)
dv_use_mlir(DVAnalysis DVOps)

foreach(folder Transforms Repair Conversion)
  dv_add_library(${folder})
  dv_use_mlir(DV${folder} DVAnalysis)
endforeach()

dv_add_library(Codegen)
dv_use_mlir(DVCodegen DVDialect DVRuntime)
target_link_libraries(DVCodegen PRIVATE ${DV_LLD_ELF} ${DV_LLD_COMMON}
                      ZLIB::ZLIB ${DV_ZSTD})
set_source_files_properties(Codegen/Cuda/Toolkit.cpp PROPERTIES
                            COMPILE_DEFINITIONS DV_CUDA_ROOT="${DV_CUDA_ROOT}")

dv_add_library(Pipelines)
dv_use_mlir(DVPipelines DVCodegen DVConversion DVExport DVImport DVRepair
            DVTransforms)

# `dv verify` carries the script that it runs in the user's Python.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS Verify/replay.py)
file(READ Verify/replay.py script)
file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/include/dv/Verify/replay.py.inc
     CONTENT "R\"script(${script})script\"")
dv_add_library(Verify)
dv_use_mlir(DVVerify DVPipelines)

dv_add_c_library(Runtime DVRuntime)
dv_add_c_library(Compiler DVPipelines)
target_precompile_headers(DVCompilerC REUSE_FROM DVPrecompiled)
set(DV_LIBRARIES ${DV_LIBRARIES} PARENT_SCOPE)
