/* Changes for a pod whose claims a node cannot serve. A claim is not the pod's to edit, so most are
 * advice. */
#include <inttypes.h>

#include "scheduler/explain/what_if.h"

snug_result snug_suggest_for_absent_devices(snug_what_if *what_if, snug_rejection why)
{
    const snug_device_request *request = why.subject;
    snug_text *out = &what_if->summary;
    what_if->untried = true;
    if (why.have > 0 && why.have < why.need && !request->wants_all) {
        snug_text_puts(out, "Lower the count of ");
        snug_request_format(out, request);
        snug_text_printf(out, " from %" PRId64 " to %" PRId64 ", or add", why.need, why.have);
    } else if (request->selector_count > request->class_selector_count &&
               snug_what_if_machine(what_if)->devices != NULL) {
        snug_text_puts(out, "Change the selectors of ");
        snug_request_format(out, request);
        snug_text_puts(out, ", or add");
    } else {
        snug_text_puts(out, "Add");
    }
    snug_text_printf(out, " a node whose ResourceSlices list enough such devices of class %s",
                     request->class_name);
    return SNUG_OK;
}

snug_result snug_suggest_for_constraint(snug_what_if *what_if, snug_rejection why)
{
    const snug_device_constraint *constraint = why.subject;
    snug_text_printf(&what_if->summary,
                     "Remove the constraint on %s from claim %s, or name fewer requests in it",
                     constraint->attribute, constraint->claim->name);
    what_if->untried = true;
    return SNUG_OK;
}

snug_result snug_suggest_for_busy_devices(snug_what_if *what_if, snug_rejection why)
{
    snug_text_printf(&what_if->summary, "Free devices on %s",
                     snug_what_if_machine(what_if)->name->text);
    return snug_what_if_make_room(what_if, why);
}

snug_result snug_suggest_for_claim_elsewhere(snug_what_if *what_if, snug_rejection why)
{
    snug_text_printf(&what_if->summary,
                     "Make room where claim %s has its devices, or give the pod a claim of its own "
                     "from a template",
                     ((const snug_claim *)why.subject)->name);
    what_if->untried = true;
    return SNUG_OK;
}

snug_result snug_suggest_for_two_drivers(snug_what_if *what_if, snug_rejection why SNUG_UNUSED)
{
    snug_text_printf(&what_if->summary,
                     "Stop the device plugin on %s, so that only DRA hands out its GPUs",
                     snug_what_if_machine(what_if)->name->text);
    what_if->untried = true;
    return SNUG_OK;
}

snug_result snug_suggest_for_unchecked_claim(snug_what_if *what_if, snug_rejection why SNUG_UNUSED)
{
    snug_text_puts(&what_if->summary, "Nothing else is in the way. If a class, template or claim "
                                      "was not found, create it or add it to the "
                                      "files; otherwise only kube-scheduler can tell");
    what_if->untried = true;
    return SNUG_OK;
}
