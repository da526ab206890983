/* Replicas compete for a Lease, on a thread of their own. Any thread may ask how that stands. */
#pragma once

#include "server/kube/client.h"

typedef struct snug_election snug_election;

/* Numbers each unbroken spell for which this process has held the Lease, from 1. 0 is none. */
typedef uint64_t snug_term;

enum {
    SNUG_LONGEST_REPLICA_ADDRESS = 262 /* a DNS name and a port */
};

typedef struct snug_election_options {
    const char *namespace_name, *name; /* of the Lease */
    unsigned seconds;                  /* for which it lasts unless it is renewed */
    const char *address;               /* HOST:PORT, where the others reach this replica */
} snug_election_options;

/* The strings must outlast the election. */
snug_result snug_election_open(snug_kube *kube, const snug_election_options *options,
                               snug_election **election, snug_error *error);

/* Until this is called, it neither reads nor takes the Lease. */
void snug_election_join(snug_election *election);

/* Reads, takes or renews the Lease, as is due. Once it has joined, only its thread calls this. */
snug_result snug_election_poll(snug_election *election, snug_error *error);

/* Gives the Lease up if it is held. No other call may be under way. NULL is fine. */
void snug_election_close(snug_election *election);

/* By the local clock: 0 once the Lease has gone unrenewed for most of its duration. */
snug_term snug_election_term(const snug_election *election);

/*
 * By the API server, and so whatever any clock says: NULL if the term was still running at some
 * moment after this call began, else a constant that says why that is not certain.
 */
const char *snug_election_confirm(snug_election *election, snug_term term);

typedef struct snug_leader {
    char address[SNUG_LONGEST_REPLICA_ADDRESS]; /* "" unless another replica holds the Lease */
    uint64_t changes;                           /* grows whenever the holder does change */
} snug_leader;

snug_leader snug_election_leader(snug_election *election);

/* Whether it is a HOST:PORT that can stand in a URL as it is. */
bool snug_is_replica_address(const char *address);
