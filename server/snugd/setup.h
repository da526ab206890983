/* Checks snugd's settings, and turns them into its cluster, its ports and its part as a replica. */
#pragma once

#include "scheduler/model/cluster/cluster.h"
#include "server/snugd/config.h"
#include "server/snugd/forwarder.h"
#include "server/transport/port.h"

/* Whether snugd reads an API server, beside any files. */
static inline bool snug_config_has_api_server(const snug_config *config)
{
    return config->kubeconfig != NULL || config->in_cluster || config->cluster_count == 0;
}

/* Reads the files that --cluster names, and logs what it had to assume or ignore. */
snug_result snug_cluster_files_load(const snug_config *config, snug_cluster *cluster,
                                    snug_error *error);

/* All of a port but its address and routes. The caller closes `tls`, and keeps the memory. */
snug_result snug_port_configure(const snug_config *config, snug_call_memory *memory,
                                snug_port *port, snug_error *error);

/* Whether a client that shows no certificate may write, and so read, on this address. */
bool snug_port_lets_anybody_write(const snug_config *config, const char *address);

/* With --leader-elect, it sets the service's election and the forwarder. */
snug_result snug_replica_open(const snug_config *config, snug_service *service, snug_arena *arena,
                              snug_forwarder **forwarder, snug_error *error);

/*
 * --check-config fails as starting would, for every cause that lies in the settings or in the files
 * that they name. It opens no port and calls no server. What it could not check goes into `notes`.
 */
snug_result snug_config_check(const snug_config *config, snug_text *notes, snug_error *error);
