# Clang builds MLIR's headers several times faster than GCC does, and cross-compiles the runtime.
if(NOT DEFINED CMAKE_CXX_COMPILER AND NOT DEFINED ENV{CXX})
  set(CMAKE_C_COMPILER clang-22)
  set(CMAKE_CXX_COMPILER clang++-22)
endif()
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "")
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O1" CACHE STRING "The compiler's time goes to LLVM, so its own code builds at -O1")
