cmake_minimum_required(VERSION 3.16)
project(example C)

find_package(tracefix 1 REQUIRED)
add_executable(repair repair.c)
target_link_libraries(repair PRIVATE tracefix::tracefix)
