# python ../make_iris.py
# cmake -B build -Donnxrule_ROOT=PREFIX && cmake --build build && build/classify
#
# PREFIX is where onnxrule was installed. For a wheel, it is the package's folder.
cmake_minimum_required(VERSION 4.4)
project(classify CXX)

find_package(onnxrule REQUIRED)
onnxrule_add_model(iris iris.onnx STATIC OPTIONS --cpu portable)

add_executable(classify main.cpp)
target_compile_features(classify PRIVATE cxx_std_23)
target_link_libraries(classify PRIVATE iris)
