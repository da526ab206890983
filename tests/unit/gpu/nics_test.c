/* Every printout here is made up, after quirks that real ones have. */
#include <criterion/criterion.h>

#include "scheduler/gpu/listing.h"
#include "scheduler/gpu/nics.h"
#include "tests/unit/gpu/machines.h"

#define HEADER "\tGPU0\tGPU1\tNIC0\tNIC1\tCPU Affinity\tNUMA Affinity\n"
#define GPUS "GPU0\t X \tNV4\tNODE\tPXB\t0-7\t0\nGPU1\tNV4\t X \tPHB\tSYS\t0-7\t0\n"
#define BARE "GPU0 GPU1\nGPU0 X NV4\nGPU1 NV4 X\n"
#define ROWS "NIC0\tNODE\tPHB\t X \tSYS\nNIC1\tPXB\tSYS\tSYS\t X \n"
#define LEGEND                                                                       \
    "\nLegend:\n\n  X    = Self\n  SYS  = Across nodes\n  PIX  = One bridge\n\nNIC " \
    "Legend:\n\n  NIC0: mlx5_3\n  NIC1: mlx5_bond_0\n"

Test(gpu_nics, are_read_from_whatever_is_left_of_them)
{
    const char *named = "mlx5_3\tNODE\tPHB\nmlx5_bond_0\tPXB\tSYS\n";
    const char *unnamed = "NIC0\tNODE\tPHB\nNIC1\tPXB\tSYS\n";
    const struct {
        const char *name, *text, *want;
    } rows[] = {
        { "whole", HEADER GPUS ROWS LEGEND, named },
        { "no legend", HEADER GPUS ROWS, unnamed },
        { "no rows", HEADER GPUS LEGEND, named },
        { "no columns", BARE ROWS LEGEND, named },
        { "rows below the legend, as the agent adds them",
          BARE "Legend:\n X = Self\nmlx5_3 NODE PHB\nmlx5_bond_0 PXB SOC\n", named },
        { "an older driver's names",
          "GPU0 GPU1 mlx5_3 mlx5_bond_0 CPU Affinity\n" GPUS "mlx5_3 NODE PHB X SYS\n", named },
        { "fused cells", "GPU0 GPU1 NIC0NIC1\nGPU0 X NV4 NODEPXB\nGPU1 NV4 X PHB SYS0-7\n",
          unnamed },
        { "a row cut short", HEADER GPUS "NIC0 NODE PHB X\nNIC1 PIX", unnamed },
        { "a lost cell proves nothing", HEADER "GPU0 X NV4 PXB\nGPU1 NV4 X PHB SYS\n",
          "NIC0\tunknown\tPHB\nNIC1\tunknown\tSYS\n" },
        { "the farther of row and column", HEADER GPUS "NIC0 PIX PIX\nNIC1 PHB SYS\n",
          "NIC0\tNODE\tPHB\nNIC1\tPHB\tSYS\n" },
        { "another machine's matrix below", BARE BARE ROWS, "" },
        { "a header alone", HEADER "GPU0 X NV4\nGPU1 NV4 X\n", "" },
        { "a name that is none", HEADER GPUS "NIC0: $(x)\n\xff\xfe PIX PIX\n", unnamed },
    };
    for (size_t i = 0; i < SNUG_COUNT(rows); i++) {
        const snug_topology topology = machine_from_printout(rows[i].text);
        snug_nics nics;
        snug_nics_parse(snug_bytes_of(rows[i].text), &nics);
        SNUG_SCOPED(snug_text_release) snug_text got = { 0 };
        for (size_t n = 0; n < nics.count; n++)
            snug_nic_format(&got, &nics.items[n], &topology);
        cr_expect_str_eq(snug_text_bytes(&got).data, rows[i].want, "%s: %s", rows[i].name,
                         got.data);
        cr_expect_eq(topology.beside_nic, strstr(rows[i].want, "PXB") ? 1 : 0, "%s", rows[i].name);
    }
}

Test(gpu_nics, beyond_the_limit_are_left_out)
{
    SNUG_SCOPED(snug_text_release) snug_text text = { 0 };
    snug_text_puts(&text, "GPU0");
    for (int nic = 0; nic < SNUG_MAX_NICS + 9; nic++)
        snug_text_printf(&text, " NIC%d", nic);
    snug_text_puts(&text, "\nGPU0 X");
    for (int nic = 0; nic < SNUG_MAX_NICS + 9; nic++)
        snug_text_puts(&text, nic == SNUG_MAX_NICS - 1 ? " PIX" : " SYS");
    snug_text_puts(&text, "\nmlx5_0 SYS\n");
    snug_nics nics;
    snug_nics_parse(snug_text_bytes(&text), &nics);
    cr_expect_eq(nics.count, SNUG_MAX_NICS);
    cr_expect_eq(machine_from_printout(text.data).beside_nic, 1);
}

Test(gpu_listing, gives_each_index_its_identity)
{
    SNUG_SCOPED(snug_text_release) snug_text text = { 0 };
    snug_text_puts(&text, BARE "GPU 0: Other (UUID: GPU-stale)\nGPU 1: A (B) (UUID: GPU-b)\r\n"
                               "  MIG 1g.5gb Device 0: (UUID: MIG-c)\nGPU 64: A (UUID: GPU-d)\n");
    snug_gpu_listing_format(&text, 0, "A100", "GPU-a", "0000:3b:00.0");
    snug_listed_gpu gpus[SNUG_MAX_GPUS];
    snug_gpu_listing_parse(snug_text_bytes(&text), gpus);
    cr_expect(snug_word_is(gpus[0].uuid, "GPU-a") && !gpus[0].has_mig_devices);
    cr_expect(snug_word_is(gpus[0].pci_address, "0000:3b:00.0"));
    cr_expect(snug_word_is(gpus[1].name, "A (B)") && gpus[1].has_mig_devices);
    cr_expect(gpus[1].pci_address.length == 0 && gpus[2].uuid.length == 0);
}
