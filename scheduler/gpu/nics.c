/*
 * nvidia-smi prints each NIC twice, as a column and as a row, and pastes often lose one of them.
 * So both are read, and what is damaged stays unknown: a NIC is no reason to refuse a printout.
 */
#include "scheduler/gpu/nics.h"

#include <ctype.h>

static bool is_name(snug_bytes word)
{
    for (size_t i = 0; i < word.length; i++)
        if (!isalnum((unsigned char)word.data[i]) && strchr("_-.", word.data[i]) == NULL)
            return false;
    return word.length > 0 && word.length < sizeof(snug_nic){ 0 }.name &&
           snug_word_number(word, "GPU", "") < 0;
}

static snug_nic *find(snug_nics *nics, snug_bytes name)
{
    for (size_t i = 0; i < nics->count; i++)
        if (snug_word_is(name, nics->items[i].name))
            return &nics->items[i];
    return NULL;
}

static void set_name(snug_nic *nic, snug_bytes name)
{
    memcpy(nic->name, name.data, name.length);
    nic->name[name.length] = '\0';
}

static snug_nic *add(snug_nics *nics, snug_bytes name)
{
    if (nics->count == SNUG_MAX_NICS)
        return NULL;
    snug_nic *nic = &nics->items[nics->count++];
    *nic = (snug_nic){ 0 };
    set_name(nic, name);
    return nic;
}

/* Counts the links that the line goes on with, and keeps the first `most`. NODEPXB is two. */
static size_t read_links(snug_lines line, uint8_t *links, size_t most)
{
    size_t count = 0;
    for (snug_bytes word; (word = snug_lines_word(&line)).length > 0;) {
        for (uint8_t link; (link = snug_pcie_link_take(&word)) != 0; count++)
            if (count < most)
                links[count] = link;
        if (word.length > 0)
            break;
    }
    return count;
}

/* Counts the header's NICs, those beyond the limit too. NIC8NIC9 is two. */
static size_t read_header(snug_lines header, snug_nics *nics)
{
    size_t columns = 0;
    for (snug_bytes word; is_name(word = snug_lines_word(&header));) {
        if (snug_word_is(word, "CPU") || snug_word_is(word, "NUMA"))
            break;
        for (; word.length > 0; columns++) {
            const char *next = memmem(word.data + 1, word.length - 1, "NIC", strlen("NIC"));
            const size_t length = next ? (size_t)(next - word.data) : word.length;
            add(nics, (snug_bytes){ word.data, length });
            word = (snug_bytes){ word.data + length, word.length - length };
        }
    }
    return columns;
}

static void read_columns(snug_lines header, const snug_lines *rows, unsigned gpu_count,
                         snug_nics *nics)
{
    const size_t columns = read_header(header, nics);
    for (unsigned gpu = 0; gpu < gpu_count; gpu++) {
        uint8_t links[SNUG_MAX_NICS] = { 0 };
        if (read_links(rows[gpu], links, SNUG_MAX_NICS) != columns)
            continue;
        for (size_t i = 0; i < nics->count; i++)
            nics->items[i].link[gpu] = links[i];
    }
}

/* Where the row and the column disagree, the farther link is the safer to believe. */
static void read_row(snug_bytes name, snug_lines row, unsigned gpu_count, snug_nics *nics)
{
    uint8_t links[SNUG_MAX_GPUS] = { 0 };
    if (read_links(row, links, gpu_count) < gpu_count || !is_name(name))
        return;
    snug_nic *nic = find(nics, name);
    nic = nic ? nic : add(nics, name);
    for (unsigned gpu = 0; nic != NULL && gpu < gpu_count; gpu++)
        if (nic->link[gpu] == 0 || links[gpu] < nic->link[gpu])
            nic->link[gpu] = links[gpu];
}

/* "NIC0: mlx5_0" */
static void read_legend(snug_bytes first, snug_lines line, snug_nics *nics)
{
    snug_nic *nic = find(nics, (snug_bytes){ first.data, first.length - 1 });
    const snug_bytes name = snug_lines_word(&line);
    if (nic != NULL && is_name(name))
        set_name(nic, name);
}

static void drop_unlinked(snug_nics *nics)
{
    static const uint8_t unknown[SNUG_MAX_GPUS];
    size_t kept = 0;
    for (size_t i = 0; i < nics->count; i++)
        if (memcmp(nics->items[i].link, unknown, sizeof unknown) != 0)
            nics->items[kept++] = nics->items[i];
    nics->count = kept;
}

void snug_nics_read(snug_lines header, const snug_lines *rows, unsigned gpu_count, snug_nics *nics)
{
    nics->count = 0;
    read_columns(header, rows, gpu_count, nics);
    for (snug_lines lines = rows[gpu_count - 1]; snug_lines_next(&lines);) {
        const snug_bytes first = snug_lines_word(&lines);
        if (snug_word_is(first, "GPU0")) /* another matrix */
            break;
        if (snug_word_number(first, "NIC", ":") >= 0)
            read_legend(first, lines, nics);
        else
            read_row(first, lines, gpu_count, nics);
    }
    drop_unlinked(nics);
}

void snug_nic_format(snug_text *out, const snug_nic *nic, const snug_topology *topology)
{
    snug_text_puts(out, nic->name);
    for (unsigned gpu = 0; gpu < topology->count; gpu++) {
        snug_text_puts(out, "\t");
        snug_topology_format_link(out, topology, nic->link[gpu]);
    }
    snug_text_puts(out, "\n");
}
