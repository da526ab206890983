#include "server/agent/nvml_api.h"

#include <dlfcn.h>
#include <stddef.h>
#include <string.h>

#define AT(member) offsetof(snug_nvml, member)

static const struct {
    const char *name;
    size_t offset;
    bool optional;
} symbols[] = {
    { "nvmlInit_v2", AT(start) },
    { "nvmlShutdown", AT(stop) },
    { "nvmlErrorString", AT(describe) },
    { "nvmlDeviceGetCount_v2", AT(count) },
    { "nvmlDeviceGetHandleByIndex_v2", AT(gpu) },
    { "nvmlDeviceGetUUID", AT(uuid) },
    { "nvmlDeviceGetName", AT(name) },
    { "nvmlDeviceGetPciInfo_v3", AT(pci) },
    { "nvmlDeviceGetTopologyCommonAncestor", AT(ancestor) },
    { "nvmlDeviceGetNvLinkState", AT(link_state) },
    { "nvmlDeviceGetNvLinkRemotePciInfo_v2", AT(link_pci) },
    { "nvmlDeviceGetP2PStatus", AT(p2p_status) },
    { "nvmlDeviceGetNvLinkRemoteDeviceType", AT(link_type), true },
    { "nvmlDeviceGetMinorNumber", AT(minor), true },
    { "nvmlDeviceGetMigMode", AT(mig_mode), true },
    { "nvmlDeviceGetRemappedRows", AT(remapped_rows), true },
};

snug_result snug_nvml_open(const char *library, snug_nvml *nvml, snug_error *error)
{
    *nvml = (snug_nvml){ dlopen(library, RTLD_LAZY | RTLD_LOCAL) };
    if (nvml->library == NULL)
        return SNUG_FAIL(error, SNUG_ERR_NOT_FOUND, "%s", dlerror());
    for (size_t i = 0; i < SNUG_COUNT(symbols); i++) {
        void *function = dlsym(nvml->library, symbols[i].name);
        if (function == NULL && !symbols[i].optional)
            return SNUG_FAIL(error, SNUG_ERR_SYSTEM, "%s has no %s", library, symbols[i].name);
        memcpy((char *)nvml + symbols[i].offset, &function, sizeof function);
    }
    const int status = nvml->start();
    if (status != SNUG_NVML_SUCCESS)
        return SNUG_FAIL(error, SNUG_ERR_UNAVAILABLE, "%s: %s", library, nvml->describe(status));
    nvml->started = true;
    return SNUG_OK;
}

void snug_nvml_close(snug_nvml *nvml)
{
    if (nvml->started)
        nvml->stop();
    if (nvml->library != NULL)
        dlclose(nvml->library);
}
