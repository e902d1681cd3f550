# Flags and helpers that every folder shares.
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL GNU OR CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "Building onnxrule needs GCC 16 or later, but ${CMAKE_CXX_COMPILER} is "
                      "${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}. Name another in CXX.")
endif()
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

find_package(MLIR REQUIRED CONFIG HINTS /usr/lib/llvm-22/lib/cmake/mlir)

include_directories("${PROJECT_SOURCE_DIR}" "${PROJECT_BINARY_DIR}")
add_compile_options(-Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers)
set(CMAKE_LINKER_TYPE LLD)
add_link_options("-B${LLVM_TOOLS_BINARY_DIR}")

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER env "CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}" CCACHE_NOHASHDIR=1
      CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime "${CCACHE}")
endif()

# The headers alone. Each program links LLVM and MLIR itself, as shared or as static libraries.
add_library(onnxrule_llvm INTERFACE)
target_include_directories(onnxrule_llvm SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})

add_library(onnxrule_mlir_pch OBJECT "${CMAKE_CURRENT_LIST_DIR}/Empty.cpp")
target_link_libraries(onnxrule_mlir_pch PUBLIC onnxrule_llvm)
target_precompile_headers(onnxrule_mlir_pch PRIVATE
  <mlir/Dialect/Arith/IR/Arith.h> <mlir/Dialect/Func/IR/FuncOps.h> <mlir/Dialect/LLVMIR/LLVMDialect.h>
  <mlir/Dialect/Math/IR/Math.h> <mlir/Dialect/SCF/IR/SCF.h> <mlir/Dialect/Vector/IR/VectorOps.h>
  <mlir/IR/Builders.h> <mlir/IR/BuiltinOps.h> <mlir/IR/OpImplementation.h> <mlir/Pass/Pass.h>
  <mlir/Pass/PassManager.h> <functional> <map> <span> <unordered_map> <unordered_set> <variant>)

# Gives `target` MLIR's headers, precompiled.
function(onnxrule_use_mlir target)
  target_link_libraries(${target} PUBLIC onnxrule_llvm)
  target_precompile_headers(${target} REUSE_FROM onnxrule_mlir_pch)
endfunction()
