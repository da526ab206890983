/* The RDMA NICs of one machine, and how far each is from each GPU. */
#pragma once

#include "scheduler/gpu/lines.h"
#include "scheduler/gpu/topology.h"

enum {
    SNUG_MAX_NICS = 128
};

typedef struct snug_nic {
    char name[64];               /* the kernel's, such as mlx5_0; or NIC0 without a legend */
    uint8_t link[SNUG_MAX_GPUS]; /* from SNUG_LINK_SYS to SNUG_LINK_PIX; 0 where it is unknown */
} snug_nic;

typedef struct snug_nics {
    size_t count;
    snug_nic items[SNUG_MAX_NICS];
} snug_nics;

/* printout.c: the first SNUG_MAX_NICS of a printout. One that cannot be read has none. */
void snug_nics_parse(snug_bytes printout, snug_nics *nics);

/* The same from a matrix's header and GPU rows, each of which is past its last GPU column. */
void snug_nics_read(snug_lines header, const snug_lines *rows, unsigned gpu_count, snug_nics *nics);

/* Its row, which may stand anywhere below the matrix. Every link must be known. */
void snug_nic_format(snug_text *out, const snug_nic *nic, const snug_topology *topology);
