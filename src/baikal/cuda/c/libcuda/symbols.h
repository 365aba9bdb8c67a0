// All versions of all functions, as `cuGetProcAddress` knows them.
#pragma once

#include <stdbool.h>

typedef struct {
    const char *name;  // without suffixes
    int version;       // of CUDA, that brought it
    bool per_thread;
    void *address;
} Symbol;

// Ends with a null name. Of one name, the later is to be preferred.
extern const Symbol symbols[];
