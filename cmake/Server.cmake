# lib/Server, and the packages that only it needs. lib/CMakeLists.txt includes this.

find_package(PkgConfig REQUIRED)
# gRPC's own CMake package demands its code generators, which the server does not use.
pkg_check_modules(DVGrpc REQUIRED IMPORTED_TARGET grpc++ absl_strings)
find_package(OpenSSL REQUIRED)
find_library(DV_PROMETHEUS prometheus-cpp-core REQUIRED)
# Of these two the server uses only headers.
find_path(DV_BEAST boost/beast/http.hpp REQUIRED)
find_path(DV_RAPIDJSON rapidjson/reader.h REQUIRED)

set(generated ${CMAKE_CURRENT_BINARY_DIR}/Server)
file(MAKE_DIRECTORY ${generated})
set(protoFiles "")
set(protoSources "")
set(protoHeaders "")
foreach(name tensors config apis)
  list(APPEND protoFiles ${CMAKE_CURRENT_SOURCE_DIR}/Server/Proto/${name}.proto)
  list(APPEND protoSources ${generated}/${name}.pb.cc)
  list(APPEND protoHeaders ${generated}/${name}.pb.h)
endforeach()
add_custom_command(
  OUTPUT ${protoSources} ${protoHeaders}
  COMMAND protobuf::protoc -I${CMAKE_CURRENT_SOURCE_DIR}/Server/Proto -I${Protobuf_INCLUDE_DIR}
          --cpp_out=${generated} ${protoFiles}
  DEPENDS ${protoFiles})

# It stays out of the installed CMake package, whose users would then need gRPC.
block(SCOPE_FOR VARIABLES)
  dv_add_library(Server)
endblock()
target_sources(DVServer PRIVATE ${protoSources})
target_include_directories(DVServer SYSTEM PUBLIC ${generated} ${DV_BEAST} ${DV_RAPIDJSON})
target_link_libraries(DVServer PUBLIC DVRuntime protobuf::libprotobuf
                      PRIVATE PkgConfig::DVGrpc OpenSSL::Crypto ZLIB::ZLIB ${DV_PROMETHEUS})
target_compile_definitions(DVServer PRIVATE DV_VERSION="${PROJECT_VERSION}")
set_source_files_properties(Server/Transport/Http.cpp PROPERTIES
                            COMPILE_DEFINITIONS BOOST_ASIO_NO_DEPRECATED)
# RapidJSON 1.1 adds to a null pointer, and only compares the sum, when a stack first grows.
if(CMAKE_CXX_FLAGS MATCHES "sanitize=[a-z,]*undefined")
  target_compile_options(DVServer PUBLIC -fno-sanitize=pointer-overflow)
endif()
# With the usual macro, protobuf's maps get a member that the system's library does not know.
if(CMAKE_CXX_FLAGS MATCHES "sanitize=thread")
  target_compile_options(DVServer PUBLIC -U__SANITIZE_THREAD__ -DDV_THREAD_SANITIZER)
endif()
# These share no headers, so one unit would save nothing.
set_source_files_properties(Server/Transport/Grpc.cpp Server/Transport/Http.cpp
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
