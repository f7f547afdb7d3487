# The wheel's program. It is not part of the default build.

add_executable(dv-all EXCLUDE_FROM_ALL Main.cpp Missing.cpp)
# The archives come first, so the shared libraries that dv's own name are left with nothing to give.
file(GLOB archives ${LLVM_LIBRARY_DIR}/libMLIR*.a ${LLVM_LIBRARY_DIR}/libLLVM*.a)
target_link_libraries(dv-all PRIVATE ${archives})
target_link_options(dv-all PRIVATE -fuse-ld=lld LINKER:--as-needed,--gc-sections,--strip-all
                    LINKER:--exclude-libs,ALL)

set(tools dv dv-opt dv-translate)
set(mains dvMain dvOptMain dvTranslateMain)
foreach(tool main IN ZIP_LISTS tools mains)
  get_target_property(sources ${tool} SOURCES)
  add_library(${main} OBJECT EXCLUDE_FROM_ALL ${sources})
  dv_use_mlir(${main})
  target_compile_definitions(${main} PRIVATE main=${main} DV_VERSION="${PROJECT_VERSION}")
  # Linters and editors should see these sources once, as their own tools build them.
  set_target_properties(${main} PROPERTIES EXPORT_COMPILE_COMMANDS OFF
                        UNITY_BUILD ${DV_UNITY_BUILD} UNITY_BUILD_BATCH_SIZE 0)
  target_sources(dv-all PRIVATE $<TARGET_OBJECTS:${main}>)
endforeach()
target_link_libraries(dv-all PRIVATE DVVerify DVSimulator)
