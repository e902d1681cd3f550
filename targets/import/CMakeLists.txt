# The schema of ONNX files comes with ONNX's Python package.
if(NOT ONNX_PROTO)
  find_package(Python3 REQUIRED COMPONENTS Interpreter)
  execute_process(
    COMMAND "${Python3_EXECUTABLE}" -c "import importlib.metadata as m; print(m.distribution('onnx').locate_file('onnx'))"
    OUTPUT_VARIABLE package OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  set(ONNX_PROTO "${package}/onnx-ml.proto")
endif()
if(NOT EXISTS "${ONNX_PROTO}")
  message(FATAL_ERROR "The importer needs onnx-ml.proto: set Python3_EXECUTABLE to a Python that has onnx 1.22, "
                      "or ONNX_PROTO to that file")
endif()
cmake_path(GET ONNX_PROTO PARENT_PATH folder)

set(Protobuf_USE_STATIC_LIBS ON)
find_package(Protobuf REQUIRED)
add_custom_command(OUTPUT onnx-ml.pb.cc onnx-ml.pb.h
  COMMAND protobuf::protoc "-I${folder}" --cpp_out=. "${ONNX_PROTO}" DEPENDS "${ONNX_PROTO}" VERBATIM)
add_library(onnxrule_proto STATIC onnx-ml.pb.cc onnx-ml.pb.h)
target_compile_options(onnxrule_proto PRIVATE -w)
target_link_libraries(onnxrule_proto PUBLIC protobuf::libprotobuf-lite)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(onnxrule_import STATIC ${sources})
onnxrule_use_mlir(onnxrule_import)
target_link_libraries(onnxrule_import PUBLIC onnxrule_graph onnxrule_proto)
