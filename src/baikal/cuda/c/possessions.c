// Which context owns each allocation, stream and the like, so that one context can end while others go on.
#include <search.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "modules.h"

typedef struct Record {
    const void *handle;
    Possession kind;
    Context owner;
    LIST_ENTRY(Record) links;
} Record;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, Record) newest_first;
static void *by_handle;

static Record *find(const void *handle) {
    Record **found = tfind(&handle, &by_handle, by_first_pointer);
    return found ? *found : NULL;
}

static void unlist(Record *record) {
    tdelete(record, &by_handle, by_first_pointer);
    LIST_REMOVE(record, links);
}

int by_first_pointer(const void *left, const void *right) {
    uintptr_t a = (uintptr_t)*(void *const *)left, b = (uintptr_t)*(void *const *)right;
    return (a > b) - (a < b);
}

cudaError_t own(const void *handle, Possession kind) {
    disown(handle);
    HOLD(lock);
    Record *record = malloc(sizeof *record);
    if (!record) abort();
    *record = (Record){handle, kind, current_context()};
    if (!tsearch(record, &by_handle, by_first_pointer)) abort();
    LIST_INSERT_HEAD(&newest_first, record, links);
    return cudaSuccess;
}

void disown(const void *handle) {
    HOLD(lock);
    Record *record = find(handle);
    if (record) unlist(record);
    free(record);
}

Context owner_of(const void *handle) {
    HOLD(lock);
    Record *record = find(handle);
    return record ? record->owner : current_context();
}

static bool take_newest(Context context, Record *taken) {
    HOLD(lock);
    Record *record = LIST_FIRST(&newest_first);
    while (record && record->owner != context) record = LIST_NEXT(record, links);
    if (!record) return false;
    unlist(record);
    *taken = *record;
    free(record);
    return true;
}

static cudaError_t let_loose(void *handle, Possession kind) {
    switch (kind) {
    case OWNS_DEVICE_MEMORY: return release_now(handle, KIND_DEVICE);
    case OWNS_HOST_MEMORY: return release_now(handle, KIND_HOST);
    case OWNS_REGISTRATION: return unregister_host(handle);
    case OWNS_ARRAY: return destroy_array(handle);
    case OWNS_TEXTURE: return destroy_texture((uintptr_t)handle);
    case OWNS_STREAM: return destroy_stream(handle);
    case OWNS_EVENT: return destroy_event(handle);
    default: return unload_module(handle, false);
    }
}

// Newest first, since a registration must go before the memory that it took. A reset leaves only our side of modules.
void dispossess(Context context, bool after_reset) {
    for (Record record; take_newest(context, &record);)
        if (!after_reset || record.kind == OWNS_MODULE) let_loose((void *)record.handle, record.kind);
}
