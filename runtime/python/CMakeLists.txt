# Lays out an importable package in python/onnxrule of the build folder.
find_package(Python3 3.11 COMPONENTS Interpreter Development.Module NumPy)
if(NOT Python3_FOUND OR Python3_NumPy_VERSION VERSION_LESS 2)
  message(STATUS "The Python package will not be built: set Python3_EXECUTABLE to a Python that has NumPy 2")
  return()
endif()
set(package "${PROJECT_BINARY_DIR}/python/onnxrule")

Python3_add_library(onnxrule_python MODULE DeviceTensor.cpp Module.cpp Values.cpp)
target_link_libraries(onnxrule_python PRIVATE onnxrule_loader Python3::NumPy)
target_compile_options(onnxrule_python PRIVATE -O2 -DNDEBUG -fvisibility=hidden)
set_target_properties(onnxrule_python PROPERTIES OUTPUT_NAME _native.abi3 LIBRARY_OUTPUT_DIRECTORY "${package}")

file(MAKE_DIRECTORY "${package}")
file(GLOB sources CONFIGURE_DEPENDS onnxrule/*.py onnxrule/*.pyi onnxrule/py.typed)
foreach(source IN LISTS sources ITEMS "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
  cmake_path(GET source FILENAME name)
  file(CREATE_LINK "${source}" "${package}/${name}" SYMBOLIC)
endforeach()
