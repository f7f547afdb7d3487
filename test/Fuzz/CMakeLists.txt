# libFuzzer targets. Only the sanitize preset gives them coverage to follow.

function(dv_add_fuzzer name)
  string(TOLOWER dv-fuzz-${name} target)
  add_executable(${target} ${name}.cpp Driver.cpp ${ARGN})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/lib/Runtime)
  target_link_options(${target} PRIVATE -fsanitize=fuzzer)
  target_link_libraries(${target} PRIVATE DVRuntime)
endfunction()

foreach(name Checkpoint Dvm Example Image Npy Request Serialized Tokenizer)
  dv_add_fuzzer(${name})
endforeach()
target_link_libraries(dv-fuzz-checkpoint PRIVATE DVFormat ${DV_LEVELDB})
target_link_libraries(dv-fuzz-dvm PRIVATE ZLIB::ZLIB)

if(DV_BUILD_SERVER)
  dv_add_fuzzer(Server)
  target_include_directories(dv-fuzz-server BEFORE PRIVATE ${PROJECT_SOURCE_DIR}/lib/Server)
  target_link_libraries(dv-fuzz-server PRIVATE DVServer)
endif()

dv_add_fuzzer(Artifact)
dv_add_fuzzer(Model Mutation.cpp)
foreach(target dv-fuzz-artifact dv-fuzz-model)
  target_link_libraries(${target} PRIVATE DVPipelines)
  target_precompile_headers(${target} REUSE_FROM DVPrecompiled)
endforeach()
set_source_files_properties(Model.cpp PROPERTIES
                            COMPILE_DEFINITIONS DV_CASES="${PROJECT_SOURCE_DIR}/test/data/cases")
