#include "server/kube/proxy.h"

#include <criterion/criterion.h>
#include <stdlib.h>

Test(kube_proxy, no_proxy_is_read_as_in_go)
{
    const struct {
        const char *list, *host;
        bool is_direct;
    } rows[] = {
        { "", "api.corp.test", false },
        { "", "localhost", true },
        { "", "127.0.0.2", true },
        { "", "[::1]", true },
        { "", "127.test", false },
        { "a.test, * ", "api.corp.test", true },
        { "*.corp.test", "api.corp.test", true },
        { "*.corp.test", "corp.test", false },
        { ".corp.test", "corp.test", false },
        { "corp.test", "corp.test", true },
        { ",, CORP.test ,", "api.Corp.test", true },
        { "orp.test", "api.corp.test", false },
        { "a.test corp.test", "corp.test", false },
        { "api.corp.test:6443", "api.corp.test", true },
        { "*.corp.test:443", "api.corp.test", false },
        { ":6443", "api.corp.test", false },
        { "192.0.2.1:6443", "192.0.2.1", true },
        { "192.0.2.1:443", "192.0.2.1", false },
        { "2.1", "192.0.2.1", false },
        { "192.0.2.0/25", "192.0.2.127", true },
        { "192.0.2.0/25", "192.0.2.128", false },
        { "192.0.2.1/33", "192.0.2.1", false },
        { "::/0", "192.0.2.1", false },
        { "2001:db8::/32", "[2001:db8::1]", true },
        { "2001:db8:0::1", "[2001:db8::1]", true },
        { "[2001:db8::1]:6443", "[2001:db8::1]", true },
        { "[2001:db8::1]:443", "[2001:db8::1]", false },
    };
    clearenv();
    setenv("HTTPS_PROXY", "proxy", 1);
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        setenv("NO_PROXY", rows[i].list, 1);
        cr_expect_str_eq(snug_proxy_from_environment(true, rows[i].host, "6443"),
                         rows[i].is_direct ? "" : "proxy", "%s in %s", rows[i].host, rows[i].list);
    }
}

Test(kube_proxy, only_the_variable_of_the_scheme_counts_and_upper_case_first)
{
    clearenv();
    setenv("ALL_PROXY", "all", 1);
    cr_expect_str_eq(snug_proxy_from_environment(true, "a.test", "443"), "");
    setenv("https_proxy", "lower", 1);
    cr_expect_str_eq(snug_proxy_from_environment(true, "a.test", "443"), "lower");
    setenv("HTTPS_PROXY", "upper", 1);
    cr_expect_str_eq(snug_proxy_from_environment(true, "a.test", "443"), "upper");
    cr_expect_str_eq(snug_proxy_from_environment(false, "a.test", "80"), "");
    setenv("HTTP_PROXY", "plain", 1);
    cr_expect_str_eq(snug_proxy_from_environment(false, "a.test", "80"), "plain");
}
