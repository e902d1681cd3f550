cmake_minimum_required(VERSION 3.25)

include(cmake/Prerequisites.cmake)
include(cmake/Toolchain.cmake)
project(onnxrule VERSION 0.1.0 LANGUAGES C CXX)
include(cmake/Settings.cmake)

foreach(folder IN ITEMS dsl gen/stage gen runtime targets test)
  add_subdirectory(${folder})
endforeach()
include(cmake/Install.cmake)
