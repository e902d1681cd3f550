cmake_minimum_required(VERSION 4.4)

include(cmake/Prerequisites.cmake)
set(CMAKE_BUILD_TYPE Release CACHE STRING "")
set(CMAKE_CXX_FLAGS_RELEASE "-O1" CACHE STRING "The compiler's time goes to LLVM, so its own code builds at -O1")
project(onnxrule VERSION 0.1.0 LANGUAGES C CXX)
include(cmake/Settings.cmake)

foreach(folder IN ITEMS dsl gen/stage gen runtime targets test)
  add_subdirectory(${folder})
endforeach()
include(cmake/Install.cmake)
