#include "scheduler/gpu/listing.h"

#include "scheduler/gpu/lines.h"

/* What follows the label, up to the next closing bracket. Its data is NULL if there is none. */
static snug_bytes bracketed(snug_bytes line, const char *label)
{
    const char *opening = memmem(line.data, line.length, label, strlen(label));
    if (opening == NULL)
        return (snug_bytes){ 0 };
    const char *start = opening + strlen(label);
    const char *closing = memchr(start, ')', (size_t)(line.data + line.length - start));
    return closing ? (snug_bytes){ start, (size_t)(closing - start) } : (snug_bytes){ 0 };
}

#define UUID_OPENS " (UUID: "
#define PCI_OPENS " (PCI: "

/* "GPU 0: NVIDIA A100 (UUID: GPU-5d5b...)", and below it "MIG 1g.5gb Device 0: (UUID: MIG-...)". */
void snug_gpu_listing_parse(snug_bytes text, snug_listed_gpu gpus[SNUG_MAX_GPUS])
{
    memset(gpus, 0, SNUG_MAX_GPUS * sizeof *gpus);
    snug_listed_gpu *above = NULL;
    for (snug_lines lines = { .rest = text }; snug_lines_next(&lines);) {
        const snug_bytes first = snug_lines_word(&lines);
        const int gpu = snug_word_number(snug_lines_word(&lines), "", ":");
        const snug_bytes uuid = bracketed(lines.line, UUID_OPENS);
        if (uuid.data == NULL)
            continue;
        if (above != NULL && snug_word_is(first, "MIG"))
            above->has_mig_devices = true;
        if (!snug_word_is(first, "GPU") || gpu < 0 || gpu >= SNUG_MAX_GPUS)
            continue;
        const char *name = lines.line.data, *end = uuid.data - strlen(UUID_OPENS);
        name += name < end && *name == ' ';
        above = &gpus[gpu];
        *above = (snug_listed_gpu){ .name = { name, (size_t)(end - name) },
                                    .uuid = uuid,
                                    .pci_address = bracketed(lines.line, PCI_OPENS) };
    }
}

void snug_gpu_listing_format(snug_text *out, unsigned gpu, const char *name, const char *uuid,
                             const char *pci_address)
{
    snug_text_printf(out, "GPU %u: %s" UUID_OPENS "%s)", gpu, name, uuid);
    if (!snug_is_empty(pci_address))
        snug_text_printf(out, PCI_OPENS "%s)", pci_address);
    snug_text_puts(out, "\n");
}
