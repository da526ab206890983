#include "scheduler/pool/price.h"

#include <strings.h>

#include "scheduler/catalog/check.h"
#include "scheduler/pool/draft.h"
#include "scheduler/pool/node_template.h"

static const char *capacity_type_of(const Snug__V1__Offering *offering)
{
    return snug_is_empty(offering->capacity_type) ? SNUG_ON_DEMAND : offering->capacity_type;
}

bool snug_launch_find_price(snug_launch *launch)
{
    const snug_instance_type *type = launch->type;
    const Snug__V1__Offering *found = NULL;
    for (size_t i = 0; i < type->n_offerings; i++) {
        const Snug__V1__Offering *each = type->offerings[i];
        if (snug_equal(capacity_type_of(each), launch->capacity_type) &&
            (snug_equal(each->zone, launch->zone) || (snug_is_empty(each->zone) && found == NULL)))
            found = each;
    }
    const bool listed = found != NULL && found->has_price;
    launch->available = found == NULL || found->available;
    launch->priced =
        listed || (type->has_price && snug_equal(launch->capacity_type, SNUG_ON_DEMAND));
    launch->price = listed ? found->price : launch->priced ? type->price : 0;
    return found != NULL || type->n_offerings == 0;
}

static bool is_spot(const snug_machine *machine)
{
    const char *capacity_type = snug_machine_label(machine, "eks.amazonaws.com/capacityType");
    capacity_type =
        capacity_type ? capacity_type : snug_machine_label(machine, SNUG_LABEL_CAPACITY_TYPE);
    return capacity_type != NULL && strcasecmp(capacity_type, SNUG_SPOT) == 0;
}

snug_price snug_machine_price(const snug_instance_type *type, const snug_machine *machine)
{
    if (type == NULL)
        return (snug_price){ 0 };
    const char *zone = snug_machine_label(machine, SNUG_LABEL_ZONE);
    snug_launch launch = { .type = type,
                           .zone = zone ? zone : "",
                           .capacity_type = is_spot(machine) ? SNUG_SPOT : SNUG_ON_DEMAND };
    snug_launch_find_price(&launch);
    if (launch.priced)
        return (snug_price){ .known = true, .per_hour = launch.price };
    return type->has_price ? (snug_price){ true, true, type->price } : (snug_price){ 0 };
}
