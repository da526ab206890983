/* What a pod's snug.scheduler/require annotation asks of its GPUs. */
#pragma once

#include "scheduler/base/text.h"

/* A set of these flags; 0 demands nothing. */
typedef unsigned snug_demand;

enum {
    SNUG_DEMAND_NVLINK = 1,
    SNUG_DEMAND_PCIE_SWITCH = 2,
    SNUG_DEMAND_NUMA = 4,
    SNUG_LINK_DEMANDS = 7, /* those three, which are about the links between its GPUs */
    SNUG_DEMAND_NIC = 8,   /* each has an RDMA NIC at PXB or better */
    SNUG_DEMANDS = 16,     /* every combination is below this */
    /* No demand, but gpu/ takes it beside them: of the sets that meet them, one near NICs. */
    SNUG_PREFER_NIC = 16,
};

/* Reads a comma list. A word that is no demand is an error that names it. */
snug_result snug_demand_parse(const char *text, snug_demand *demand, snug_error *error);

/* As the annotation spells it: nvlink,numa. */
void snug_demand_format(snug_text *out, snug_demand demand);
