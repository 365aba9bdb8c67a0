// NVML's functions. There is one device.
#define NVML_NO_UNVERSIONED_FUNC_DEFS  // declares every version of a function under its own symbol
#include <cuda.h>
#include <nvml.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "sample.h"

#define UUID "GPU-00000000-0000-0000-0000-000000000000"
#define DRIVER_VERSION "580.00"  // programs compare it with that of NVIDIA's first driver for CUDA 13.0

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned users;
static double last_cycles, last_kernel_cycles;
static struct nvmlDevice_st { char unused; } the_device;

#define ANY_TIME(name, parameters, status) \
    nvmlReturn_t nvml##name parameters {   \
        pthread_mutex_lock(&lock);         \
        nvmlReturn_t status_ = (status);   \
        pthread_mutex_unlock(&lock);       \
        return status_;                    \
    }
#define API(name, parameters, status) ANY_TIME(name, parameters, users ? (status) : NVML_ERROR_UNINITIALIZED)
#define LIST(...) __VA_ARGS__
#define FIXED(name, parameters, status)                          \
    API(DeviceGet##name, (nvmlDevice_t device, LIST parameters), \
        device == &the_device ? (status) : NVML_ERROR_INVALID_ARGUMENT)
#define FRESH(name, parameters, status) FIXED(name, parameters, take_sample() ? (status) : NVML_ERROR_GPU_IS_LOST)
#define AND_V2(form, name, parameters, status) form(name, parameters, status) form(name##_v2, parameters, status)

#define GIVE(pointer, ...) ((pointer) ? (*(pointer) = (__VA_ARGS__), NVML_SUCCESS) : NVML_ERROR_INVALID_ARGUMENT)
#define GIVE_IF(condition, pointer, ...) ((condition) ? GIVE(pointer, __VA_ARGS__) : NVML_ERROR_INVALID_ARGUMENT)
#define GIVE_SAMPLED(pointer, key, scale) \
    (sampled(key, 0) < 0 ? NVML_ERROR_NOT_SUPPORTED : GIVE(pointer, sampled(key, 0) * (scale) + 0.5))

static nvmlReturn_t give_text(char *to, unsigned room, const char *text) {
    if (!to) return NVML_ERROR_INVALID_ARGUMENT;
    if (strlen(text) >= room) return NVML_ERROR_INSUFFICIENT_SIZE;
    strcpy(to, text);
    return NVML_SUCCESS;
}

static nvmlReturn_t start(void) {
    if (!users) {
        if (!find_device()) return NVML_ERROR_DRIVER_NOT_LOADED;
        last_cycles = sampled("cycles", 0), last_kernel_cycles = sampled("kernel_cycles", 0);
    }
    users++;
    return NVML_SUCCESS;
}

static nvmlReturn_t by_name(const char *text, bool matches, nvmlDevice_t *device) {
    return !text || !device ? NVML_ERROR_INVALID_ARGUMENT : matches ? GIVE(device, &the_device) : NVML_ERROR_NOT_FOUND;
}

// The share of the cycles since the last question in which a kernel ran. That of the memory is not measured.
static nvmlReturn_t utilisation(nvmlUtilization_t *result) {
    const double cycles = sampled("cycles", 0), busy = sampled("kernel_cycles", 0);
    if (result && busy < 0) return NVML_ERROR_NOT_SUPPORTED;  // the model has no counters
    const double share = cycles > last_cycles ? (busy - last_kernel_cycles) / (cycles - last_cycles) : 0;
    last_cycles = cycles, last_kernel_cycles = busy;
    return GIVE(result, (nvmlUtilization_t){.gpu = share < 0 ? 0 : share > 1 ? 100 : 100 * share + 0.5});
}

// The versions of an entry differ only in their size.
static nvmlReturn_t programs(unsigned *count, void *entries, size_t entry_bytes) {
    if (!count) return NVML_ERROR_INVALID_ARGUMENT;
    const unsigned room = *count;
    for (*count = 0; sampled("pid", *count) > 0; ++*count) {
        const nvmlProcessInfo_t entry = {sampled("pid", *count), NVML_VALUE_NOT_AVAILABLE, -1, -1};
        if (entries && *count < room) memcpy((char *)entries + *count * entry_bytes, &entry, entry_bytes);
    }
    if (*count > room) return NVML_ERROR_INSUFFICIENT_SIZE;
    return *count && !entries ? NVML_ERROR_INVALID_ARGUMENT : NVML_SUCCESS;
}

const char *nvmlErrorString(nvmlReturn_t status) {
    switch (status) {
    case NVML_SUCCESS: return "Success";
    case NVML_ERROR_UNINITIALIZED: return "Uninitialized";
    case NVML_ERROR_INVALID_ARGUMENT: return "Invalid Argument";
    case NVML_ERROR_NOT_SUPPORTED: return "Not Supported";
    case NVML_ERROR_NOT_FOUND: return "Not Found";
    case NVML_ERROR_INSUFFICIENT_SIZE: return "Insufficient Size";
    case NVML_ERROR_DRIVER_NOT_LOADED: return "Driver Not Loaded";
    case NVML_ERROR_GPU_IS_LOST: return "GPU is lost";
    default: return "Unknown Error";
    }
}

AND_V2(ANY_TIME, Init, (void), start())
ANY_TIME(InitWithFlags, (unsigned flags), start())
API(Shutdown, (void), (users--, NVML_SUCCESS))
API(SystemGetDriverVersion, (char *text, unsigned room), give_text(text, room, DRIVER_VERSION))
ANY_TIME(SystemGetNVMLVersion, (char *text, unsigned room),
         give_text(text, room, NVML_API_VERSION_STR "." DRIVER_VERSION))
AND_V2(ANY_TIME, SystemGetCudaDriverVersion, (int *version), GIVE(version, CUDA_VERSION))

AND_V2(API, DeviceGetCount, (unsigned *count), GIVE(count, 1))
AND_V2(API, DeviceGetHandleByIndex, (unsigned index, nvmlDevice_t *device), GIVE_IF(!index, device, &the_device))
API(DeviceGetHandleByUUID, (const char *uuid, nvmlDevice_t *device), by_name(uuid, uuid && !strcmp(uuid, UUID), device))
AND_V2(API, DeviceGetHandleByPciBusId, (const char *address, nvmlDevice_t *device),
       by_name(address, address && *address && !address[strspn(address, "0:.")], device))

FIXED(Index, (unsigned *index), GIVE(index, 0))
FIXED(MinorNumber, (unsigned *number), GIVE(number, 0))
FIXED(Name, (char *text, unsigned room), give_text(text, room, device_name()))
FIXED(UUID, (char *text, unsigned room), give_text(text, room, UUID))
FIXED(CudaComputeCapability, (int *major, int *minor),
      GIVE(major, COMPUTE_CAPABILITY / 10) ?: GIVE(minor, COMPUTE_CAPABILITY % 10))
FIXED(ComputeMode, (nvmlComputeMode_t *mode), GIVE(mode, NVML_COMPUTEMODE_DEFAULT))
FIXED(PciInfo_v3, (nvmlPciInfo_t *pci), GIVE(pci, (nvmlPciInfo_t){"0000:00:00.0", .busId = "00000000:00:00.0"}))

// One clock drives everything, at one speed.
#define CLOCK(pointer) (type < NVML_CLOCK_COUNT ? GIVE_SAMPLED(pointer, "clock_hertz", 1e-6) : NVML_ERROR_NOT_SUPPORTED)
FIXED(ClockInfo, (nvmlClockType_t type, unsigned *megahertz), CLOCK(megahertz))
FIXED(MaxClockInfo, (nvmlClockType_t type, unsigned *megahertz), CLOCK(megahertz))

#define TOTAL sampled("memory_total_bytes", 0)
#define USED sampled("memory_used_bytes", 0)
#define AMOUNTS .total = TOTAL, .free = TOTAL - USED, .used = USED
FRESH(MemoryInfo, (nvmlMemory_t *memory), GIVE(memory, (nvmlMemory_t){AMOUNTS}))
FRESH(MemoryInfo_v2, (nvmlMemory_v2_t *memory), GIVE(memory, (nvmlMemory_v2_t){nvmlMemory_v2, AMOUNTS}))
FRESH(UtilizationRates, (nvmlUtilization_t *result), utilisation(result))
FRESH(PowerUsage, (unsigned *milliwatts), GIVE_SAMPLED(milliwatts, "power_watts", 1e3))
FRESH(Temperature, (nvmlTemperatureSensors_t sensor, unsigned *celsius),
      GIVE_SAMPLED(celsius, "temperature_celsius", 1))
FRESH(TemperatureV, (nvmlTemperature_t *result),
      GIVE_SAMPLED(result ? &result->temperature : NULL, "temperature_celsius", 1))

#define PROGRAMS(version, Entry)                                               \
    FRESH(ComputeRunningProcesses##version, (unsigned *count, Entry *entries), \
          programs(count, entries, sizeof(Entry)))                             \
    FIXED(GraphicsRunningProcesses##version, (unsigned *count, Entry *entries), GIVE(count, 0))
PROGRAMS(, nvmlProcessInfo_v1_t)
PROGRAMS(_v2, nvmlProcessInfo_v2_t)
PROGRAMS(_v3, nvmlProcessInfo_t)
