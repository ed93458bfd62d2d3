/* Three cards, as NVML would show them. With OLD, as a driver without the versioned calls would. */
#include <stdint.h>
#include <string.h>

enum { SUCCESS = 0, UNINITIALIZED = 1, INVALID = 2, NOT_SUPPORTED = 3, NOT_FOUND = 6, WRONG_VERSION = 25 };
typedef unsigned long long bytes;
typedef struct { unsigned gpu, memory; } utilization;
typedef struct { bytes total, free, used; } memory;
typedef struct { unsigned version; bytes total, reserved, free, used; } memory_v2;
typedef struct { unsigned version; int sensor, temperature; } temperature;

static int ready;
/* Handles are addresses, so one that was cut to 32 bits would not be found. */
static unsigned cards[] = {0, 1, 2};

int nvmlInit_v2(void) { ready = 1; return SUCCESS; }
int nvmlDeviceGetCount_v2(unsigned *count) { *count = 3; return ready ? SUCCESS : UNINITIALIZED; }

int nvmlDeviceGetHandleByIndex_v2(unsigned index, unsigned **card) {
    if (!ready || index > 2) return INVALID;
    *card = &cards[index];
    return SUCCESS;
}

int nvmlDeviceGetHandleByUUID(const char *uuid, unsigned **card) {
    return strncmp(uuid, "GPU-", 4) ? NOT_FOUND : nvmlDeviceGetHandleByIndex_v2(uuid[4] - 'a', card);
}

int nvmlDeviceGetUtilizationRates(unsigned *card, utilization *out) {
    *out = (utilization){90 + *card, 5};
    return SUCCESS;
}

int nvmlDeviceGetMemoryInfo(unsigned *card, memory *out) {
    *out = (memory){80ULL << 30, 69ULL << 30, 11ULL << 30};
    return SUCCESS;
}

int nvmlDeviceGetPowerUsage(unsigned *card, unsigned *milliwatts) {
    if (*card == 1) return NOT_SUPPORTED;
    *milliwatts = 250500;
    return SUCCESS;
}

#ifdef OLD
int nvmlDeviceGetTemperature(unsigned *card, int sensor, unsigned *degrees) {
    *degrees = 60 + *card;
    return sensor ? INVALID : SUCCESS;
}
#else
int nvmlDeviceGetTemperatureV(unsigned *card, temperature *out) {
    out->temperature = 60 + *card;
    return out->version != 0x0100000C ? WRONG_VERSION : out->sensor ? INVALID : SUCCESS;
}

int nvmlDeviceGetMemoryInfo_v2(unsigned *card, memory_v2 *out) {
    if (out->version != 0x02000028) return WRONG_VERSION;
    *out = (memory_v2){out->version, 80ULL << 30, 1ULL << 30, 69ULL << 30, 10ULL << 30};
    return SUCCESS;
}
#endif
