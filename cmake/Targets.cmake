# Executables too, since they share the libraries' precompiled header.
set(CMAKE_CXX_COMPILE_OPTIONS_PIE ${CMAKE_CXX_COMPILE_OPTIONS_PIC})
add_compile_options(-fno-semantic-interposition -Wall -Wextra -Wno-unused-parameter
                    -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID MATCHES Clang)
  add_compile_options("SHELL:-Xclang -fno-pch-timestamp")
endif()
include_directories(${PROJECT_SOURCE_DIR}/include)
include_directories(SYSTEM ${PROJECT_BINARY_DIR}/include)

# The shared libraries link in a fraction of the static ones' time.
add_library(DVUsesLLVM INTERFACE)
target_include_directories(DVUsesLLVM SYSTEM INTERFACE
                           ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})
target_link_libraries(DVUsesLLVM INTERFACE LLVM)

# Parsing MLIR's headers is most of the build, so it happens once.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/Precompiled.cpp CONTENT "")
add_library(DVPrecompiled OBJECT ${PROJECT_BINARY_DIR}/Precompiled.cpp)
target_link_libraries(DVPrecompiled PUBLIC DVUsesLLVM)
target_precompile_headers(DVPrecompiled PRIVATE
  <mlir/Dialect/Arith/IR/Arith.h> <mlir/Dialect/Func/IR/FuncOps.h>
  <mlir/Dialect/SCF/IR/SCF.h> <mlir/Dialect/Tensor/IR/Tensor.h>
  <mlir/IR/Builders.h> <mlir/IR/BuiltinOps.h> <mlir/IR/DialectImplementation.h>
  <mlir/IR/IRMapping.h> <mlir/IR/Matchers.h> <mlir/IR/PatternMatch.h>
  <mlir/Pass/Pass.h> <mlir/Pass/PassManager.h> <llvm/ADT/TypeSwitch.h>
  <llvm/Support/FormatVariadic.h> <complex> <map> <span> <sstream>)

# Makes TARGET part of the compiler: MLIR, its generated headers and the rest.
function(dv_use_mlir target)
  target_link_libraries(${target} PUBLIC MLIR DVUsesLLVM ${ARGN})
  target_precompile_headers(${target} REUSE_FROM DVPrecompiled)
  add_dependencies(${target} DVTableGen)
endfunction()

# Adds a library, named after its folder, from every source in lib/<folder>.
# The sources of each subfolder are compiled as one, so that MLIR's templates are
# instantiated only once. They cannot have static names in common.
function(dv_add_library folder)
  cmake_path(GET folder FILENAME name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_library(DV${name} STATIC ${sources})
  target_include_directories(DV${name} PRIVATE ${folder})
  target_compile_features(DV${name} PUBLIC cxx_std_20)
  set_target_properties(DV${name} PROPERTIES EXPORT_NAME ${name}
                        UNITY_BUILD ${DV_UNITY_BUILD} UNITY_BUILD_MODE GROUP)
  foreach(source ${sources})
    cmake_path(GET source PARENT_PATH parent)
    cmake_path(GET parent FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  set(DV_LIBRARIES ${DV_LIBRARIES} DV${name} PARENT_SCOPE)
endfunction()

# Adds the shared library DV<part>C, which exports only the C functions.
function(dv_add_c_library part library)
  add_library(DV${part}C SHARED CAPI/${part}.cpp)
  target_link_libraries(DV${part}C PRIVATE ${library})
  target_link_options(DV${part}C PRIVATE LINKER:--exclude-libs,ALL)
  set_target_properties(DV${part}C PROPERTIES EXPORT_NAME ${part}C SOVERSION 1)
endfunction()
