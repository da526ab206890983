/* What a node or a launch costs. */
#pragma once

#include "scheduler/pool/pool.h"

typedef struct snug_price {
    bool known;
    bool at_most; /* it is a spot node without a price of its own, and this is that on demand */
    double per_hour;
} snug_price;

/* The type may be NULL. */
snug_price snug_machine_price(const snug_instance_type *type, const snug_machine *machine);

/* Given its type, zone and capacity type, sets its price. False if the type is not offered so. */
bool snug_launch_find_price(snug_launch *launch);
