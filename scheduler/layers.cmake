# Fails the build if a file of the engine includes one of a later layer, or one from outside it.
# Run as: cmake -DENGINE=<this folder> -P layers.cmake
set(layers
    base codec cel gpu
    model/k8s model/device model/machine model/pod model/node model/cluster
    admission catalog rules score place reply preempt
    pool input workload defrag
    explain plan audit simulate)

file(GLOB_RECURSE files RELATIVE ${ENGINE} ${ENGINE}/*.[ch])
foreach(file IN LISTS files)
    cmake_path(GET file PARENT_PATH folder)
    list(FIND layers ${folder} own)
    if(own EQUAL -1)
        message(FATAL_ERROR "scheduler/${folder} has no place in scheduler/layers.cmake")
    endif()
    file(STRINGS ${ENGINE}/${file} includes REGEX "^#include \"(scheduler|server|clients)/")
    foreach(include IN LISTS includes)
        string(REGEX REPLACE "^#include \"scheduler/(.*)/[^/]*\".*" "\\1" other "${include}")
        list(FIND layers "${other}" used)
        if(used EQUAL -1 OR used GREATER own)
            message(SEND_ERROR "scheduler/${file} may use only the layers up to ${folder}: ${include}")
        endif()
    endforeach()
endforeach()
